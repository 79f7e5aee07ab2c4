// A path that a call names, with the rights of the user who asks.
#pragma once

#include "agent/account.h"
#include "wire/files.h"

namespace unclone::agent {

/// Calls `work` with the location's absolute path, as the location's user.
template <class Work>
auto at_location(const wire::Location& location, Work work) -> decltype(work(Path())) {
  if (location.path.empty() || location.path.find('\0') != std::string::npos) {
    return fail(Fault::invalid, "a path cannot be empty or hold a NUL byte");
  }
  const Account account = TRY(Account::find(location.user));
  const ActingAs user(account, location.privileged);
  if (location.expands_tilde && (location.path == "~" || location.path.starts_with("~/")))
    return work(account.home + location.path.substr(1));
  return work(account.locate(location.path));
}

}  // namespace unclone::agent
