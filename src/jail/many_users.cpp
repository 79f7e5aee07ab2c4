#include "jail/many_users.h"

#include <fcntl.h>
#include <pwd.h>
#include <sched.h>
#include <unistd.h>

#include <array>

#include "base/io/file.h"
#include "base/process/tool.h"
#include "base/text/text.h"
#include "jail/claim.h"
#include "jail/means.h"

namespace unclone::jail {
namespace {

constexpr std::uint32_t kOtherIds = 65535;

std::string own_user_name() {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> text{};
  ::getpwuid_r(::geteuid(), &entry, text.data(), text.size(), &found);
  return found != nullptr ? entry.pw_name : "";
}

/// `kind` is 'u' or 'g'.
Result<void> map_subordinate_ids(pid_t pid, char kind, std::uint32_t own) {
  const Path file = fmt::format("/etc/sub{}id", kind);
  const std::string table = TRY(read_file(file));
  const std::string name = own_user_name();
  for (const std::string_view line : split(table, '\n')) {
    // "USER:FIRST:COUNT".
    const std::vector<std::string_view> fields = split(line, ':');
    if (fields.size() != 3 ||
        (fields[0] != name && parse_number<uid_t>(fields[0]) != ::geteuid()) ||
        parse_number<std::uint32_t>(fields[2]).value_or(0) < kOtherIds) {
      continue;
    }
    TRY(run_tool({.arguments = {fmt::format("new{}idmap", kind), std::to_string(pid), "0",
                                std::to_string(own), "1", "1", std::string(fields[1]),
                                std::to_string(kOtherIds)}},
                 60s));
    return {};
  }
  return fail(Fault::denied, "{} has no IDs for this user", file);
}

}  // namespace

Result<Fd> make_many_users(std::optional<std::uint32_t> id, const Settings& settings) {
  // IDs can be mapped only from outside, and only while a process is in there.
  const Pipe input = TRY(Pipe::create());
  const Child holder = TRY(Child::spawn({.arguments = {"cat"},
                                         .descriptors = {{0, input.read_end.get()}},
                                         .enclosure = Enclosure{CLONE_NEWUSER}}));
  const Path process = fmt::format("/proc/{}", holder.pid());
  if (id) {
    const std::string map =
        fmt::format("0 {} 1\n1 {} {}\n", *id, settings.first_id + kIdCount, kOtherIds);
    for (const char* name : {"uid_map", "gid_map"})
      TRY(TRY(Fd::open(process / name, O_WRONLY)).write_all(map));
  } else {
    TRY(map_subordinate_ids(holder.pid(), 'u', ::geteuid()));
    TRY(map_subordinate_ids(holder.pid(), 'g', ::getegid()));
  }
  return Fd::open(process / "ns/user", O_RDONLY);
}

bool can_have_many_users(const Settings& settings) {
  const Result<Means> means = Means::of_host();
  if (!means || means->kind > Means::Kind::user_namespace) return false;
  const bool is_root = means->kind == Means::Kind::root;
  return make_many_users(is_root ? std::optional(settings.first_id) : std::nullopt, settings)
      .has_value();
}

}  // namespace unclone::jail
