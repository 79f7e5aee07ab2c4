// Connections to the other nodes.
#pragma once

#include "fleet/lease_monitor.h"
#include "http/tls_client.h"
#include "store/store.h"

namespace unclone::fleet {

class Peers {
 public:
  static Result<std::unique_ptr<Peers>> create(const store::Store& store, LeaseMonitor& monitor);

  /// For the listener at which the others reach this node.
  const http::TlsSetup& tls() const { return tls_; }

  /// Blocks. After a failure nothing has been sent, and placement avoids the node for a while.
  Result<std::shared_ptr<http::Upstream>> connect(const Node& node) const;
  /// Blocks. The other node takes the call as its owner's, and its error keeps its kind.
  Result<void> ask(const Node& node, std::string_view method, const std::string& target,
                   const std::string& body) const;

 private:
  Peers(LeaseMonitor& monitor, http::TlsSetup tls, http::TlsClient client)
      : monitor_(&monitor), tls_(std::move(tls)), client_(std::move(client)) {}

  LeaseMonitor* monitor_;
  http::TlsSetup tls_;
  http::TlsClient client_;
};

}  // namespace unclone::fleet
