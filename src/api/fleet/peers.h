// Connections to the other nodes.
#pragma once

#include "api/http/tls_client.h"
#include "service/service.h"

namespace unclone::api::fleet {

class Peers final : public service::Peers {
 public:
  static Result<std::unique_ptr<Peers>> create(sandbox::Host& host);

  /// For the listener at which the others reach this node.
  const http::TlsSetup& tls() const { return tls_; }

  /// Blocks. After a failure nothing has been sent, and placement avoids the node for a while.
  Result<std::shared_ptr<http::Upstream>> connect(const service::Node& node) const;
  Result<void> ask(const service::Node& node, std::string_view method, const std::string& target,
                   std::string body) override;

 private:
  Peers(sandbox::Lookout& lookout, http::TlsSetup tls, http::TlsClient client)
      : lookout_(&lookout), tls_(std::move(tls)), client_(std::move(client)) {}

  sandbox::Lookout* lookout_;
  http::TlsSetup tls_;
  http::TlsClient client_;
};

}  // namespace unclone::api::fleet
