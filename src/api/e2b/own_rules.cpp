#include "api/e2b/own_rules.h"

#include "api/e2b/routes.h"
#include "http/headers.h"
#include "service/state/usable_credentials.h"

namespace unclone::api::e2b {
namespace {

Result<service::HeaderRule> read_header_rule(const std::string& host, const Json& list) {
  service::HeaderRule rule{TRY(net::parse_host(host))};
  if (!list.is_array()) return fail(Fault::invalid, "a host has a list of rules");
  for (const Json& entry : list) {
    const auto transform =
        TRY(TRY(Fields::from(entry, "a rule", {"transform"})).object("transform", {"headers"}));
    if (!transform) continue;
    for (auto& [name, value] : TRY(transform->pairs("headers", intercept::kMostEntries))) {
      TRY(intercept::check_header(name, value));
      if (value.find("${e2b.identity.") != std::string::npos) return unsupported("iam's tokens");
      rule.headers.push_back({name, Secret::take(value)});
    }
  }
  if (rule.headers.size() <= intercept::kMostEntries) return rule;
  return fail(Fault::invalid, "a host has up to {} headers", intercept::kMostEntries);
}

Result<net::UpstreamProxy> read_proxy(const Call& call, const Fields& fields) {
  const std::string address = TRY(fields.text("address")).value_or("");
  const std::string user = TRY(fields.text("username")).value_or("");
  net::UpstreamProxy proxy =
      TRY(net::UpstreamProxy::socks5(address, user, TRY(fields.text("password")).value_or("")));
  TRY(call.network.check_proxy(proxy));
  return proxy;
}

}  // namespace

Result<service::OwnRules> read_own_rules(const Call& call, const Fields& network) {
  service::OwnRules rules;
  if (const auto proxy = TRY(network.object("egressProxy", {"address", "username", "password"})))
    rules.proxy = TRY(about("egressProxy", read_proxy(call, *proxy)));
  const Json* const hosts = network.find("rules");
  if (hosts == nullptr) return rules;
  if (!hosts->is_object() || hosts->size() > intercept::kMostEntries)
    return fail(Fault::invalid, "rules must be an object of up to {} hosts",
                intercept::kMostEntries);
  for (const auto& host : hosts->items())
    rules.headers.push_back(TRY(about("rules", read_header_rule(host.key(), host.value()))));
  return rules;
}

void show_own_rules(const service::OwnRules& rules, Json& network) {
  if (const auto& proxy = rules.proxy) {
    network["egressProxy"]["address"] = http::join_authority(proxy->host, proxy->port);
    if (!proxy->user.empty()) network["egressProxy"]["username"] = proxy->user;
  }
  for (const service::HeaderRule& rule : rules.headers) {
    Json headers = Json::object();
    for (const intercept::SecretHeader& header : rule.headers)
      headers[header.name] = service::holds_key(header) ? "***" : header.value.reveal();
    network["rules"][rule.host][0]["transform"]["headers"] = headers;
  }
}

}  // namespace unclone::api::e2b
