// The two ends of TLS at which an intercepted connection is opened.
#pragma once

#include <mutex>

#include "intercept/authority.h"
#include "net/proxy/stream.h"

struct ssl_ctx_st;

namespace unclone::net {

/// Any thread may use it.
class TlsEnds {
 public:
  /// `authorities` is empty, or a file with more than the host trusts.
  explicit TlsEnds(Path authorities) : authorities_(std::move(authorities)) {}

  /// It accepts only a certificate for `host`, and offers those protocols.
  Result<Tls> toward_server(const std::string& host, std::span<const std::string> protocols);
  /// `protocol` is empty, or one that the guest has offered. It must outlast the handshake.
  Result<Tls> toward_guest(const intercept::Authority& authority, const std::string& host,
                           std::string& protocol);

 private:
  Result<void> prepare();

  const Path authorities_;
  std::mutex mutex_;
  std::shared_ptr<ssl_ctx_st> as_client_;
  std::shared_ptr<ssl_ctx_st> as_server_;
};

}  // namespace unclone::net
