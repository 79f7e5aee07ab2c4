// Requests to the guest kernel's network stack. Many can go in one system call.
#pragma once

#include <cstdint>
#include <cstring>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/io/fd.h"

namespace unclone::renew {

/// What is missing from `bytes` is zero.
template <class Plain>
Plain read_as(std::string_view bytes) {
  Plain value{};
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

using Attributes = std::map<std::uint16_t, std::string_view>;

/// `bytes` follow a message's fixed part.
Attributes read_attributes(std::string_view bytes);

std::string make_request(std::uint16_t type, std::uint16_t flags, std::string_view fixed,
                         const Attributes& attributes = {});

class Netlink {
 public:
  static Result<Netlink> open(int protocol);

  /// The kernel has carried them all out when this returns. The errors in `harmless` are none.
  Result<void> change(std::span<const std::string> requests,
                      std::initializer_list<int> harmless) const;

  /// The payload of each message in the answer. A question that has none gives none.
  Result<std::vector<std::string>> ask(std::string_view request) const;

 private:
  explicit Netlink(Fd socket) : socket_(std::make_shared<Fd>(std::move(socket))) {}

  std::shared_ptr<Fd> socket_;
};

}  // namespace unclone::renew
