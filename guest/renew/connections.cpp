// Connections to other machines. Their peers know only the guest that was captured, so a copy would
// hang on them, or speak in the other's session.
#include <linux/netlink.h>
#include <linux/sock_diag.h>

#include <cerrno>

#include "renew/netlink.h"
#include "renew/sockets.h"
#include "renew/step.h"

namespace unclone::renew {
namespace {

Result<Action> prepare_connections(const Census& census) {
  std::vector<std::pair<Netlink, std::vector<std::string>>> namespaces;
  for (const Outbound& outbound : TRY(list_outbound(census))) {
    std::vector<std::string> resets;
    resets.reserve(outbound.names.size());
    for (const inet_diag_req_v2& name : outbound.names)
      resets.push_back(make_request(SOCK_DESTROY, 0, bytes_of(name)));
    namespaces.emplace_back(outbound.sockets, std::move(resets));
  }
  return [namespaces = std::move(namespaces)](const Renewal&) -> Result<void> {
    // One may have ended by itself since.
    for (const auto& [sockets, resets] : namespaces) TRY(sockets.change(resets, {ENOENT, ESTALE}));
    return {};
  };
}

}  // namespace

const Step kConnections{"connections", carries<&Renewal::reset_connections>, prepare_connections};

}  // namespace unclone::renew
