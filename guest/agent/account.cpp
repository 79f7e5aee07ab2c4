#include "agent/account.h"

#include <grp.h>
#include <pwd.h>
#include <sys/fsuid.h>

#include <cstdio>
#include <memory>

#include "base/text.h"

namespace unclone::agent {
namespace {

// The files are read directly: getpwnam would load plug-ins, which a static program cannot.
struct CloseStream {
  void operator()(FILE* stream) const { (void)std::fclose(stream); }  // NOLINT(*-owning-memory)
};
using Stream = std::unique_ptr<FILE, CloseStream>;

// NOLINTBEGIN(concurrency-mt-unsafe): the agent has one thread
std::vector<gid_t> groups_of(const passwd& user) {
  std::vector<gid_t> groups = {user.pw_gid};
  const Stream file(user.pw_uid == 0 ? nullptr : std::fopen("/etc/group", "re"));
  for (const group* entry = nullptr; file && (entry = ::fgetgrent(file.get())) != nullptr;) {
    for (char** member = entry->gr_mem; *member != nullptr; ++member) {
      if (std::string_view(*member) == user.pw_name) groups.push_back(entry->gr_gid);
    }
  }
  return groups;
}

}  // namespace

Result<Account> Account::find(std::string_view name) {
  const std::optional<uid_t> number = name.empty() ? 0 : parse_number<uid_t>(name);
  const Stream file(std::fopen("/etc/passwd", "re"));
  for (const passwd* user = nullptr; file && (user = ::fgetpwent(file.get())) != nullptr;) {
    if (name != user->pw_name && number != user->pw_uid) continue;
    return Account{user->pw_name,    user->pw_uid, user->pw_gid,
                   groups_of(*user), user->pw_dir, user->pw_shell};
  }
  if (!number) return fail(Fault::invalid, "the sandbox has no user '{}'", name);
  return Account{std::to_string(*number), *number, *number, {*number}, "/", "/bin/sh"};
}
// NOLINTEND(concurrency-mt-unsafe)

ActingAs::ActingAs(const Account& account) {
  ::setgroups(account.groups.size(), account.groups.data());
  ::setfsgid(account.gid);
  ::setfsuid(account.uid);
}

ActingAs::~ActingAs() {
  ::setfsuid(0);
  ::setfsgid(0);
  ::setgroups(0, nullptr);
}

}  // namespace unclone::agent
