// The key of one login, and the agent through which ssh uses it.
//
// sshd lets nobody in without a key, though the daemon has already checked who calls. So each
// connection gets a new key, which only its own sshd accepts. The private half is never in a file,
// and is destroyed once it has signed.
#pragma once

#include <memory>
#include <thread>

#include "base/io/fd.h"

namespace unclone::cli::ssh {

class LoginAgent {
 public:
  /// Listens where the settings make ssh look for that host's agent. As connections to one host
  /// share that place, this waits until the logins before it have found their agents.
  static Result<LoginAgent> start(const std::string& host);

  /// As in authorized_keys.
  const std::string& public_key() const { return public_key_; }

 private:
  LoginAgent(std::string public_key, std::jthread server)
      : public_key_(std::move(public_key)), server_(std::move(server)) {}

  std::string public_key_;
  std::jthread server_;
};

}  // namespace unclone::cli::ssh
