// Another's proxy, through which guests' connections go: a company's, or a sandbox's own.
#pragma once

#include <string>

#include "base/result.h"
#include "base/secret.h"

namespace unclone::net {

/// Stored: fields may only be appended.
struct UpstreamProxy {
  /// "http://[USER:PASSWORD@]HOST:PORT", or the same with socks5. An error does not repeat it.
  static Result<UpstreamProxy> parse(std::string_view url);
  /// From "HOST:PORT".
  static Result<UpstreamProxy> socks5(std::string_view address, std::string_view user,
                                      std::string_view password);

  /// The value of Proxy-Authorization. Empty without a user.
  Secret authorization() const;

  bool is_socks = false;
  std::string host;
  std::uint16_t port = 0;
  std::string user;
  Secret password;
};

}  // namespace unclone::net
