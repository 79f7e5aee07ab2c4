// The kernel's packet filter: rule sets through libnftables, and the few small requests that are
// too frequent or too urgent for it.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/io/fd.h"
#include "net/range.h"

namespace unclone::net {

/// Runs `commands` as one transaction, and returns what they print. A listing has no indentation
/// and no elements of named sets, so traffic does not change it.
Result<std::string> run_nft(const Fd& name_space, const std::string& commands);

/// A set in a table named "unclone".
struct SetName {
  std::uint8_t family;
  std::string_view name;
};

/// A TCP connection, as the side that began it sees it.
struct Flow {
  Range source;
  Range destination;
  std::uint16_t source_port = 0;
  std::uint16_t destination_port = 0;
};

/// An entry of the kernel's table of connections, of any protocol.
struct Tracked {
  Range source;
  /// Fits no later entry with the same ends.
  std::string identity;
};

/// It is worth keeping, as closing one can wait for the kernel's grace period.
class Netfilter {
 public:
  static Result<Netfilter> in(const Fd& name_space);

  /// Keys are bytes as the kernel holds them. With a lifetime, that of a present key starts anew.
  Result<void> add(SetName set, std::span<const std::string> keys,
                   std::chrono::seconds lifetime = {}) const;
  Result<bool> has(SetName set, const std::string& key) const;
  /// None if there is no such set.
  Result<std::vector<std::string>> keys(SetName set) const;
  Result<bool> has_table() const;
  /// Changes with every change to any of the namespace's tables.
  Result<std::uint32_t> generation() const;
  Result<std::vector<Flow>> tcp_flows() const;
  /// Reads the whole table, which on a busy host takes long.
  Result<std::vector<Tracked>> tracked_from(
      const std::function<bool(const Range&)>& is_wanted) const;
  Result<void> forget(const Tracked& tracked) const;

 private:
  explicit Netfilter(Fd socket) : socket_(std::move(socket)) {}

  Fd socket_;
};

}  // namespace unclone::net
