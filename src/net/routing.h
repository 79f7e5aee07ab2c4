// Devices, addresses and routes of one namespace, through libnl.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/io/fd.h"
#include "net/range.h"

struct nl_sock;

namespace unclone::net {

struct Device {
  std::string name;
  std::string mac;
};

struct Assigned {
  Range address;
  /// The device's name, for IPv4 only.
  std::string label;
};

class Routing {
 public:
  static constexpr unsigned kMainTable = 254;

  static Result<Routing> in(const Fd& name_space);

  /// Fails with Fault::not_found if there is no such device.
  Result<int> index_of(const std::string& name) const;
  Result<std::vector<Assigned>> addresses() const;

  /// Fails with Fault::conflict if a name is taken.
  Result<void> add_veth(const Device& here, const Device& peer, const Fd& peers_name_space) const;
  Result<void> remove(int device) const;
  /// An empty `mac` leaves the device its own.
  Result<void> bring_up(int device, std::string_view mac = {}) const;
  /// The kernel drops what a device sends until it has noticed the carrier.
  Result<void> wait_until_running(int device) const;

  Result<void> add_address(int device, const Range& address, unsigned prefix) const;
  /// Permanent, so that it takes no place in the table that all namespaces share.
  Result<void> add_neighbour(int device, const Range& address, std::string_view mac) const;
  Result<void> add_default_route(int device, const Range& gateway,
                                 unsigned table = kMainTable) const;
  /// Routes the IPv4 that arrives on a device by that table.
  Result<void> add_rule(const std::string& arrives_on, unsigned table) const;

 private:
  using Socket = std::unique_ptr<nl_sock, void (*)(nl_sock*)>;
  explicit Routing(Socket socket) : socket_(std::move(socket)) {}

  Socket socket_;
};

}  // namespace unclone::net
