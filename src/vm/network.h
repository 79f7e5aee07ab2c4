// A guest's network: a link of its own, or none on a host that allows no way to make one.
#pragma once

#include <memory>

#include "config/settings.h"
#include "vm/guest.h"

namespace unclone::vm {

class Network {
 public:
  /// Without `plugs_in`, no guest gets a link.
  Network(const config::Settings& settings, bool plugs_in)
      : links_(settings.network, settings.confinement),
        is_open_(settings.network.open),
        plugs_in_(plugs_in) {}

  /// The rules that a template or a snapshot gives, or else the host's.
  net::Egress egress_or_default(const std::optional<net::Egress>& given) const;
  /// Refuses rules that this host would not enforce.
  Result<void> check(const net::Egress& egress) const;
  Result<void> check_proxy(const net::UpstreamProxy& proxy) const { return links_.check(proxy); }
  /// The link, which is null on a host that has none, belongs to the machine's guest.
  /// Nothing passes before `set_egress`.
  Result<std::unique_ptr<net::Link>> plug_in(vmm::Machine& machine, const net::Egress& likely);
  /// Takes over the link of a guest that an earlier process left running.
  Result<void> adopt(Guest& guest);
  Result<void> sweep() { return links_.sweep(); }

 private:
  net::Links links_;
  bool is_open_;
  bool plugs_in_;
};

Result<void> set_egress(Guest& guest, const net::Egress& egress);
Result<void> set_oversight(Guest& guest, std::shared_ptr<const net::Oversight> oversight);

/// The IPv4 addresses that one process makes repeat only after four million.
wire::Addresses make_addresses();

}  // namespace unclone::vm
