// The ports that a server has exposed. Each is an 'unclone port-forward', which lets in only this
// user's programs, and needs no listener in the daemon.
#pragma once

#include <map>
#include <mutex>
#include <thread>

#include "cli/client.h"

namespace unclone::cli::mcp {

class Forwards {
 public:
  /// Returns the address on loopback, which stays the same until the sandbox or the server is gone.
  Result<std::string> open(const Client& client, const std::string& sandbox, std::size_t port);
  void close(const std::string& sandbox);

 private:
  struct Forward {
    std::string address;
    /// A child dies with the thread that started it, so each has one.
    std::jthread keeper;
  };

  std::mutex mutex_;
  std::map<std::pair<std::string, std::size_t>, Forward> forwards_;
};

}  // namespace unclone::cli::mcp
