// The way from the host to the address that a guest has asked for: straight, or through proxies.
#pragma once

#include "net/dns/resolver.h"
#include "net/filter/filter.h"
#include "net/proxy/stream.h"
#include "net/settings.h"

namespace unclone::net {

struct Route {
  /// Whether the address is one of the name's. It may ask DNS.
  bool belongs_to(const std::string& name) const;
  /// What a proxy is asked for: the guest's word if the address bears that out, else a name that
  /// has led the guest here, else the address. A guest's bare word could lead into the proxy's
  /// network.
  std::string name_for(const std::string& claimed) const;
  /// The host's proxy, if plain HTTP is to go to it as requests. Most tunnel only to port 443.
  const UpstreamProxy* taker_of_requests() const;

  /// `input` gets what arrives with a proxy's answer.
  Result<Stream> dial(const std::string& claimed, std::string& input);
  Result<Stream> dial_hosts_proxy() const;

  const Settings& settings;
  Sightings& sightings;
  const Filter& filter;
  const Alarm& alarm;
  std::optional<UpstreamProxy> own_proxy;
  Range address;
  std::uint16_t port = 0;
  /// What a proxy has been asked for. The connection leads there, whatever the address is.
  std::string asked_for;

 private:
  bool is_direct(const Range& to) const;
  Result<Stream> connect(const Range& to, std::uint16_t to_port, Deadline deadline) const;
  Result<Stream> connect_to_any(const std::string& claimed) const;
  Result<Stream> reach(const Range& to, std::uint16_t to_port, const std::string& name,
                       std::string& input) const;
};

/// The address of a sandbox's own proxy, if sandboxes may reach that. It may ask DNS.
Result<Range> locate_own_proxy(const UpstreamProxy& proxy, const Settings& settings,
                               const Surroundings& surroundings);

}  // namespace unclone::net
