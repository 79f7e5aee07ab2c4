#include "net/proxy/route.h"

#include <netdb.h>

#include <algorithm>

#include "net/proxy/tunnel.h"

namespace unclone::net {
namespace {

constexpr Milliseconds kLongestDial = 30s;

/// As the host's own programs would find it, /etc/hosts included.
Ranges addresses_on_host(const std::string& host) {
  const addrinfo wanted{.ai_socktype = SOCK_STREAM};
  addrinfo* list = nullptr;
  Ranges found;
  if (::getaddrinfo(host.c_str(), nullptr, &wanted, &list) != 0) return found;
  for (const addrinfo* one = list; one != nullptr; one = one->ai_next) {
    std::array<char, NI_MAXHOST> text{};
    ::getnameinfo(one->ai_addr, one->ai_addrlen, text.data(), text.size(), nullptr, 0,
                  NI_NUMERICHOST);
    if (const std::optional<Range> address = Range::parse(text.data())) found.push_back(*address);
  }
  ::freeaddrinfo(list);
  return found;
}

}  // namespace

Result<Range> locate_own_proxy(const UpstreamProxy& proxy, const Settings& settings,
                               const Surroundings& surroundings) {
  Ranges found;
  if (const std::optional<Range> address = Range::parse(proxy.host)) found = {*address};
  for (const bool v6 : {false, true}) {
    if (found.empty()) found = look_up(settings.resolv_conf, proxy.host, v6);
  }
  if (found.empty()) return fail(Fault::invalid, "the name {} has no address", proxy.host);
  if (const std::optional<Reason> why = surroundings.why_closed(found.front()))
    return fail(Fault::invalid, "{}: {}", proxy.host, explain(*why));
  return found.front();
}

bool Route::belongs_to(const std::string& name) const {
  if (Range::parse(name)) return name == address.address();
  const auto is_in_dns = [&] {
    return covers(look_up(settings.resolv_conf, name, address.v6), address);
  };
  const bool is_seen = std::ranges::count(filter.names_of(address), name) > 0;
  if (!is_seen && sightings.has(name, address)) return true;
  if (!is_seen && !(filter.intercepts(name, port) &&
                    ((settings.proxy && address == stand_in_for(name)) || is_in_dns()))) {
    return false;
  }
  sightings.note(name, address);
  return true;
}

std::string Route::name_for(const std::string& claimed) const {
  if (!claimed.empty() && belongs_to(claimed)) return claimed;
  const std::vector<std::string> known = filter.names_of(address);
  return known.empty() || one_host(known.front()).empty() ? address.address() : known.front();
}

bool Route::is_direct(const Range& to) const {
  return !settings.proxy || covers(filter.surroundings().reachable, to);
}

const UpstreamProxy* Route::taker_of_requests() const {
  return own_proxy || !settings.proxy || settings.proxy->is_socks || is_direct(address)
             ? nullptr
             : &*settings.proxy;
}

Result<Stream> Route::dial_hosts_proxy() const {
  const UpstreamProxy proxy = settings.proxy.value_or(UpstreamProxy());
  Error last{Fault::unavailable, "its name has no address"};
  for (const Range& one : addresses_on_host(proxy.host)) {
    Result<Stream> stream = Stream::connect(one, proxy.port, alarm, kLongestDial);
    if (stream) return stream;
    last = stream.error();
  }
  return fail(last.fault, "the host's proxy: {}", last.message);
}

Result<Stream> Route::connect(const Range& to, std::uint16_t to_port, Deadline deadline) const {
  Stream stream = TRY(Stream::connect(to, to_port, alarm, deadline));
  // The link's rules may not yet know of an address that the host has just got.
  if (stream.leads_home() && !covers(filter.surroundings().reachable, to))
    return fail(Fault::denied, "{}", explain(Reason::guarded));
  return stream;
}

/// The guest believes that it is connected, so it will not try the name's other addresses itself.
Result<Stream> Route::connect_to_any(const std::string& claimed) const {
  constexpr std::size_t kMostOthers = 3;
  const std::vector<std::string> known = filter.names_of(address);
  const auto name = claimed.empty() ? known.begin() : std::ranges::find(known, claimed);
  Ranges others = name == known.end() ? Ranges() : filter.addresses_of(*name);
  std::erase(others, address);
  others.resize(std::min(others.size(), kMostOthers));
  const Milliseconds patience = kLongestDial / (others.size() + 1);
  Result<Stream> first = connect(address, port, patience);
  for (const Range& other : others) {
    if (first || filter.surroundings().why_closed(other) || !is_direct(other) ||
        filter.why_refused(other, port, *name, true)) {
      continue;
    }
    if (Result<Stream> stream = connect(other, port, patience)) return stream;
  }
  return first;
}

Result<Stream> Route::reach(const Range& to, std::uint16_t to_port, const std::string& name,
                            std::string& input) const {
  if (!settings.proxy || is_direct(to)) return connect(to, to_port, kLongestDial);
  Stream stream = TRY(dial_hosts_proxy());
  TRY(about("the host's proxy",
            open_tunnel(stream, input, *settings.proxy, name, to_port, kLongestDial)));
  return stream;
}

Result<Stream> Route::dial(const std::string& claimed, std::string& input) {
  if (!own_proxy && is_direct(address)) return connect_to_any(claimed);
  const std::string& name = asked_for = name_for(claimed);
  if (!own_proxy) return reach(address, port, name, input);
  const auto through_own = [&, &proxy = *own_proxy]() -> Result<Stream> {
    const Range at = TRY(locate_own_proxy(proxy, settings, filter.surroundings()));
    Stream stream = TRY(reach(at, proxy.port, at.address(), input));
    TRY(open_tunnel(stream, input, proxy, name, port, kLongestDial));
    return stream;
  };
  return about("the sandbox's proxy", through_own());
}

}  // namespace unclone::net
