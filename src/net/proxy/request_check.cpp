#include "net/proxy/request_check.h"

#include <algorithm>

#include "http/headers.h"
#include "intercept/rewrite.h"

namespace unclone::net {
namespace {

using intercept::Refusal;

constexpr unsigned kMisdirected = 421;

}  // namespace

std::optional<std::string> why_refused(const Route& route, const std::string& host) {
  const bool is_named = !host.empty() && host != route.address.address();
  if (const auto why = route.filter.why_refused(route.address, route.port, host, false))
    return std::string(explain(*why));
  if (!is_named && is_web_port(route.port) && route.filter.needs_name(route.address, route.port))
    return "it names no server in TLS or HTTP, and its address is not in the allow list";
  return std::nullopt;
}

std::optional<Refusal> RequestCheck::check_site(const intercept::RequestHead& head) {
  std::vector<std::string> hosts;
  for (const std::string& authority : head.authorities) {
    const auto [host, port] = http::split_authority(authority);
    hosts.push_back(one_host(host));
    if (hosts.back().empty()) return Refusal{400, "the request's host is not a name or an address"};
    if (!tls_host_.empty() && port != 0 && port != route_->port)
      return Refusal{kMisdirected, "the request names another port than its connection"};
  }
  host_ = hosts.empty() ? "" : hosts.front();
  if (std::ranges::count(hosts, host_) != std::ssize(hosts))
    return Refusal{400, "the request names two hosts"};
  if (!tls_host_.empty() && (host_ != tls_host_ || head.method == "CONNECT")) {
    return Refusal{kMisdirected,
                   fmt::format("the request is for another host than TLS named, {}", tls_host_)};
  }
  if (std::optional<std::string> why = why_refused(*route_, host_))
    return Refusal{403, *std::move(why)};
  return std::nullopt;
}

std::optional<Refusal> RequestCheck::add_credentials(intercept::RequestHead& head) {
  const std::shared_ptr<const Oversight> oversight = overseer_();
  if (!oversight->credentials || !route_->filter.intercepts(host_, route_->port))
    return std::nullopt;
  const auto all = oversight->credentials();
  if (!all) return Refusal{503, "the sandbox's credentials cannot be read now"};
  const auto bound = intercept::credentials_for(**all, {host_, route_->port, !tls_host_.empty()});
  if (bound.empty()) return std::nullopt;
  if (confirmed_ != host_) {
    const bool leads_elsewhere = !route_->asked_for.empty() && route_->asked_for != host_;
    if (!confirmed_.empty() || leads_elsewhere || !route_->belongs_to(host_))
      return Refusal{kMisdirected, "the connection's address is not one of that host's"};
    confirmed_ = host_;
  }
  if (std::exchange(masked_, *all) != *all) {
    for (const intercept::Credential* credential : bound) {
      for (const Secret& value : credential->hidden) mask_.add(value.reveal());
    }
  }
  const Result<std::vector<std::string>> used = intercept::add_credentials(head, bound);
  if (!used) return Refusal{403, used.error().message};
  if (const Result<void> spent = oversight->spend(*used); !spent) {
    if (spent.error().fault == Fault::over_quota) return Refusal{403, spent.error().message};
    return Refusal{503, "the use of a credential cannot be counted now"};
  }
  return std::nullopt;
}

std::optional<Refusal> RequestCheck::admit(intercept::RequestHead& head) {
  std::optional<Refusal> refusal = check_site(head);
  if (!refusal) refusal = add_credentials(head);
  if (!mask_.is_empty()) intercept::ask_for_plain_answer(head.headers);
  return refusal;
}

void RequestCheck::address_to(const UpstreamProxy& proxy, intercept::RequestHead& head) {
  const std::size_t path =
      head.target.starts_with('/') ? 0 : head.target.find('/', head.target.find("//") + 2);
  head.target =
      fmt::format("http://{}{}", http::join_authority(route_->name_for(host_), route_->port),
                  path == std::string::npos ? "/" : head.target.substr(path));
  if (proxy.user.empty()) return;
  const Secret login = proxy.authorization();
  http::set_header(head.headers, "Proxy-Authorization", login.reveal());
  mask_.add(login.reveal().substr(login.reveal().find(' ') + 1));
  intercept::ask_for_plain_answer(head.headers);
}

}  // namespace unclone::net
