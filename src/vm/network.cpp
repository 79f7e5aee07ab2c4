#include "vm/network.h"

#include <arpa/inet.h>

#include <atomic>

#include "base/random.h"

namespace unclone::vm {

net::Egress Network::egress_or_default(const std::optional<net::Egress>& given) const {
  return given.value_or(net::Egress{is_open_ && !net::Links::obstacle()});
}

Result<void> Network::check(const net::Egress& egress) const {
  if (const std::optional<std::string>& obstacle = net::Links::obstacle();
      obstacle && egress.leads_out()) {
    return fail(Fault::invalid,
                "egress must be off, as this host's daemon can give guests no network: {}",
                *obstacle);
  }
  return links_.check(egress);
}

Result<std::unique_ptr<net::Link>> Network::plug_in(vmm::Machine& machine,
                                                    const net::Egress& likely) {
  if (!plugs_in_ || net::Links::obstacle()) return nullptr;
  std::unique_ptr<net::Link> link = TRY(about("cannot make a network", links_.take(likely)));
  machine.link = link.get();
  return link;
}

Result<void> Network::adopt(Guest& guest) {
  Fd name_space = TRY(guest.vm->network_namespace());
  if (name_space) guest.link = TRY(links_.adopt(std::move(name_space)));
  return {};
}

Result<void> set_egress(Guest& guest, const net::Egress& egress) {
  if (guest.egress == egress) return {};
  if (guest.link) {
    TRY(about("cannot set the network's rules", guest.link->open(egress, guest.oversight)));
  } else if (TRY(guest.vm->network_namespace()) ||
             (egress.leads_out() && !net::Links::obstacle())) {
    return fail(Fault::conflict,
                "the sandbox's network could not be taken over; park and resume it");
  }
  guest.egress = egress;
  return {};
}

Result<void> set_oversight(Guest& guest, std::shared_ptr<const net::Oversight> oversight) {
  if (guest.link && guest.egress)
    TRY(about("cannot set the network's rules", guest.link->open(*guest.egress, oversight)));
  guest.oversight = std::move(oversight);
  return {};
}

wire::Addresses make_addresses() {
  // Of kGuestNetwork, all but the first and the last 256.
  constexpr std::uint32_t kFirst = 0x6440'0100;
  constexpr std::uint32_t kCount = (1U << 22) - 512;
  static std::atomic<std::uint64_t> next = random_number() % kCount;
  const std::uint32_t ipv4 = htonl(kFirst + (next++ % kCount));

  std::string ipv6(16, '\0');
  ::inet_pton(AF_INET6, std::string(wire::kGateway6).c_str(), ipv6.data());
  // The last three bytes stay: see guest/renew/addresses.cpp.
  fill_random(std::span(ipv6).subspan(8, 5));
  // 06 is a locally administered prefix, and not the gateway's.
  return {'\x06' + random_bytes(5), {reinterpret_cast<const char*>(&ipv4), sizeof ipv4}, ipv6};
}

}  // namespace unclone::vm
