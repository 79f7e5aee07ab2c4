#include "agent/account.h"

#include <grp.h>
#include <linux/capability.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "agent/image.h"
#include "agent/plain_file.h"
#include "base/text.h"

namespace unclone::agent {
namespace {

// The files are read directly: getpwnam would load plug-ins, which a static program cannot.
using Fields = std::array<std::string_view, 7>;

/// Those that the line lacks are empty.
Fields fields_of(std::string_view line) {
  Fields fields;
  for (std::string_view& field : fields) {
    field = line.substr(0, line.find(':'));
    line.remove_prefix(std::min(line.size(), field.size() + 1));
  }
  return fields;
}

/// An image may have no /etc at all. To the kernel, the highest ID means "no change".
std::optional<std::uint32_t> as_id(std::string_view name) {
  if (name == "root") return 0;
  const std::optional<std::uint32_t> id = parse_number<std::uint32_t>(name);
  return id == UINT32_MAX ? std::nullopt : id;
}

Result<Account> find_user(std::string_view wanted) {
  const std::optional<uid_t> number = as_id(wanted);
  const std::string table = read_plain_file("/etc/passwd");
  for (const std::string_view line : split(table, '\n')) {
    const auto [name, password, uid_text, gid_text, comment, home, shell] = fields_of(line);
    const std::optional<uid_t> uid = as_id(uid_text);
    const std::optional<gid_t> gid = as_id(gid_text);
    if (!uid || !gid || name.starts_with('#') || (number ? number != uid : name != wanted))
      continue;
    return Account{std::string(name),
                   *uid,
                   *gid,
                   {*gid},
                   std::string(home.empty() ? "/" : home),
                   std::string(shell.empty() ? "/bin/sh" : shell)};
  }
  if (!number) return fail(Fault::invalid, "the sandbox has no user '{}'", wanted);
  // Group 0, as in container engines: images for an arbitrary user ID count on it.
  return Account{*number == 0 ? "root" : std::to_string(*number), *number, 0, {0}, "/", "/bin/sh"};
}

Result<gid_t> find_group(std::string_view wanted) {
  if (const std::optional<gid_t> number = as_id(wanted)) return *number;
  const std::string table = read_plain_file("/etc/group");
  for (const std::string_view line : split(table, '\n')) {
    const Fields fields = fields_of(line);
    if (const std::optional<gid_t> gid = as_id(fields[2]); gid && fields[0] == wanted) return *gid;
  }
  return fail(Fault::invalid, "the sandbox has no group '{}'", wanted);
}

void add_memberships(Account& account) {
  const std::string table = read_plain_file("/etc/group");
  for (const std::string_view line : split(table, '\n')) {
    const Fields fields = fields_of(line);
    const std::optional<gid_t> gid = as_id(fields[2]);
    if (gid && std::ranges::count(split(fields[3], ','), account.name) > 0) {
      account.groups.push_back(*gid);
    }
  }
}

/// The kernel has taken away those over files, with the change of user.
void regain_capabilities() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  if (::syscall(SYS_capget, &header, sets.data()) != 0) return;
  for (auto& set : sets) set.effective = set.permitted;
  ::syscall(SYS_capset, &header, sets.data());
}

}  // namespace

Result<Account> Account::find(std::string_view name) {
  if (name.empty()) name = image_defaults().user;
  const std::string_view user = name.substr(0, name.find(':'));
  const std::string_view group = name.substr(std::min(name.size(), user.size() + 1));
  Account account = TRY(find_user(user.empty() ? wire::kRoot : user));
  if (!group.empty()) {
    account.gid = TRY(find_group(group));
    account.groups = {account.gid};
  } else if (account.uid != 0) {
    add_memberships(account);
  }
  return account;
}

Path Account::start() const {
  return image_defaults().directory.empty() ? home : image_defaults().directory;
}

std::string user_name(uid_t uid) {
  const Result<Account> account = find_user(std::to_string(uid));
  return account ? account->name : std::to_string(uid);
}

std::string group_name(gid_t gid) {
  const std::string table = read_plain_file("/etc/group");
  for (const std::string_view line : split(table, '\n')) {
    const Fields fields = fields_of(line);
    if (as_id(fields[2]) == gid && !line.starts_with('#')) return std::string(fields[0]);
  }
  return std::to_string(gid);
}

ActingAs::ActingAs(const Account& account, bool privileged) {
  ::setgroups(account.groups.size(), account.groups.data());
  ::setfsgid(account.gid);
  ::setfsuid(account.uid);
  if (privileged) regain_capabilities();
}

ActingAs::~ActingAs() {
  ::setfsuid(0);
  ::setfsgid(0);
  ::setgroups(0, nullptr);
}

}  // namespace unclone::agent
