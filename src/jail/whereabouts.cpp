#include "jail/whereabouts.h"

#include "base/io/file.h"
#include "base/text/text.h"

namespace unclone::jail {
namespace {

constexpr const char* kProcessNote = "process";

/// What no other process has, in this boot or another. Empty if it has ended.
std::string identity_of(pid_t pid) {
  // Of the fields that follow the name.
  constexpr std::size_t kState = 0;
  constexpr std::size_t kThreads = 17;
  constexpr std::size_t kStartTime = 19;
  const std::string stat = read_file(fmt::format("/proc/{}/stat", pid)).value_or("");
  const auto fields = split(std::string_view(stat).substr(stat.rfind(')') + 1), ' ');
  if (fields.size() <= kStartTime || (fields[kState] == "Z" && fields[kThreads] == "1")) return {};
  return fmt::format("{} {} {}", pid, fields[kStartTime],
                     read_file("/proc/sys/kernel/random/boot_id").value_or(""));
}

}  // namespace

Path working_folder(pid_t pid) {
  std::error_code ignored;
  return std::filesystem::read_symlink(fmt::format("/proc/{}/cwd", pid), ignored);
}

Result<void> note_process(const Path& folder, pid_t pid) {
  return write_file(folder / kProcessNote, identity_of(pid));
}

std::optional<pid_t> noted_process(const Path& folder) {
  const std::string note = read_file(folder / kProcessNote).value_or("");
  const auto pid = parse_number<pid_t>(std::string_view(note).substr(0, note.find(' ')));
  return pid && identity_of(*pid) == note ? pid : std::nullopt;
}

}  // namespace unclone::jail
