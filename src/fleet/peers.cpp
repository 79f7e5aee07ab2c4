#include "fleet/peers.h"

#include "fleet/peer_tls.h"
#include "http/errors.h"

namespace unclone::fleet {

Result<std::unique_ptr<Peers>> Peers::create(const store::Store& store, LeaseMonitor& monitor) {
  http::TlsSetup tls = [seed = store.derive_key("nodes")](ssl_ctx_st* context) {
    return require_own_key(context, seed);
  };
  http::TlsClient client = TRY(http::TlsClient::create(tls));
  return std::unique_ptr<Peers>(new Peers(monitor, std::move(tls), std::move(client)));
}

Result<std::shared_ptr<http::Upstream>> Peers::connect(const Node& node) const {
  Result<std::shared_ptr<http::Upstream>> stream = client_.connect(node.traits.address, 5s);
  if (!stream) monitor_->note_unreachable(node.fence);
  return stream;
}

Result<void> Peers::ask(const Node& node, std::string_view method, const std::string& target,
                        const std::string& body) const {
  const Result<std::shared_ptr<http::Upstream>> server = connect(node);
  // The cause gives its address, and a tenant may see this.
  if (!server) return fail(Fault::unavailable, "it is out of reach");
  const http::Answer answer = TRY(http::fetch(**server, method, target, body, 10min));
  if (answer.status < 300) return {};
  return http::error_from(nlohmann::ordered_json::parse(answer.body, nullptr, false),
                          answer.status);
}

}  // namespace unclone::fleet
