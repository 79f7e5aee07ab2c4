// A TCP connection to a sandbox's port, through the daemon.
#pragma once

#include "base/io/fd.h"
#include "cli/client.h"

namespace unclone::cli {

/// For one thread.
class Tunnel {
 public:
  /// Returns once the server in the sandbox has accepted.
  static Result<Tunnel> open(const Client& daemon, const std::string& sandbox, std::uint16_t port);

  /// Moves bytes both ways until each side has ended. `local` must not block.
  Result<void> carry(const Fd& local);

 private:
  /// The bytes on their way in one direction.
  struct Flow {
    std::string piece;
    std::size_t written = 0;
    bool ended = false;
  };

  explicit Tunnel(Client client) : client_(std::move(client)) {}

  Result<void> read_answer();
  template <class From, class To>
  static Result<bool> advance(Flow& flow, const From& from, const To& to);

  Client client_;
  Flow up_;
  Flow down_;
};

}  // namespace unclone::cli
