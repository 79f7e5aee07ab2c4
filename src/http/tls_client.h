// Connections over TLS to another server, on the I/O thread.
#pragma once

#include "http/message.h"

namespace boost::asio::ssl {
class context;
}

namespace unclone::http {

class TlsClient {
 public:
  static Result<TlsClient> create(const TlsSetup& set_up);

  /// Blocks. `address` is IP:PORT. Every failure, now or later, is Fault::unavailable.
  Result<std::shared_ptr<Upstream>> connect(const std::string& address, Deadline deadline) const;

 private:
  std::shared_ptr<boost::asio::ssl::context> tls_;
};

struct Answer {
  unsigned status = 0;
  std::string body;
};

/// One request, and its whole response of up to kLargestBody. Blocks.
Result<Answer> fetch(Upstream& server, std::string_view method, std::string_view target,
                     const std::string& body, Deadline deadline);

}  // namespace unclone::http
