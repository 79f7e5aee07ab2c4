// A path that a call names, with the rights of the user who asks.
#pragma once

#include "agent/account.h"
#include "wire/files.h"

namespace unclone::agent {

/// Calls `work` with the place's absolute path, as the place's user.
template <class Work>
auto at_place(const wire::Place& place, Work work) -> decltype(work(Path())) {
  if (place.path.empty() || place.path.find('\0') != std::string::npos) {
    return fail(Fault::invalid, "a path cannot be empty or hold a NUL byte");
  }
  const Account account = TRY(Account::find(place.user));
  const ActingAs user(account, place.privileged);
  if (place.expands_tilde && (place.path == "~" || place.path.starts_with("~/")))
    return work(account.home + place.path.substr(1));
  return work(account.start() / place.path);
}

}  // namespace unclone::agent
