#include "agent/account.h"

#include <grp.h>
#include <linux/capability.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "agent/account_tables.h"
#include "agent/boot/image.h"
#include "agent/files/plain_file.h"

namespace unclone::agent {
namespace {

// The files are read directly: getpwnam would load plug-ins, which a static program cannot.
std::string user_table() {
  return read_plain_file("/etc/passwd");
}

std::string group_table() {
  return read_plain_file("/etc/group");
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
  Account account = TRY(find_user(user_table(), user.empty() ? wire::kRoot : user));
  if (!group.empty()) {
    account.gid = TRY(find_group(group_table(), group));
    account.groups = {account.gid};
  } else if (account.uid != 0) {
    add_memberships(group_table(), account);
  }
  return account;
}

Path Account::locate(const std::string& path) const {
  if (path == "~" || path.starts_with("~/")) return home + path.substr(1);
  return Path(image_defaults().directory.empty() ? home : image_defaults().directory) / path;
}

std::string user_name(uid_t uid) {
  const Result<Account> account = find_user(user_table(), std::to_string(uid));
  return account ? account->name : std::to_string(uid);
}

std::string group_name(gid_t gid) {
  return name_of_group(group_table(), gid);
}

ActingAs::ActingAs(const Account& account, bool privileged) {
  // For this thread alone.
  ::syscall(SYS_setgroups, account.groups.size(), account.groups.data());
  ::setfsgid(account.gid);
  ::setfsuid(account.uid);
  if (privileged) regain_capabilities();
}

ActingAs::~ActingAs() {
  ::setfsuid(0);
  ::setfsgid(0);
  ::syscall(SYS_setgroups, 0, nullptr);
}

}  // namespace unclone::agent
