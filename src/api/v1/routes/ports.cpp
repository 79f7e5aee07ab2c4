// The rules and URLs of a sandbox's ports, and tunnels to them.
#include "api/v1/call.h"
#include "catalog/access/logouts.h"
#include "http/headers.h"

namespace unclone::api::v1 {
namespace {

Result<std::uint16_t> port_in(const Call& call) {
  return proxy::parse_port(call.slots.at(1));
}

Json port_json(const Call& call, const SandboxId& id, const catalog::PortRule& rule) {
  const std::optional<std::string> url = call.proxy.url_of(id, rule.port);
  return {{"id", std::to_string(rule.port)},
          {"port", rule.port},
          {"public", rule.is_public},
          {"wake", rule.wakes},
          {"host", call.proxy.hostname_of(id, rule.port)},
          {"url", url ? Json(*url) : Json()}};
}

Result<Response> list_ports(const Call& call) {
  const catalog::SandboxRecord record = TRY(call.sandbox());
  Json items = Json::array();
  for (const catalog::PortRule& rule : record.details.ports)
    items.push_back(port_json(call, record.id, rule));
  const catalog::PortRule& others = record.details.other_ports;
  return json_response({{"items", std::move(items)},
                        {"others", {{"public", others.is_public}, {"wake", others.wakes}}}});
}

Result<Response> get_port(const Call& call) {
  const catalog::SandboxRecord record = TRY(call.sandbox());
  return json_response(port_json(call, record.id, service::rule_of(record, TRY(port_in(call)))));
}

Result<Response> put_port(const Call& call) {
  const SandboxId id = TRY(call.sandbox()).id;
  const Fields body = TRY(call.body({"public", "wake"}));
  const catalog::PortRule rule{TRY(port_in(call)), TRY(body.flag("public")).value_or(false),
                               TRY(body.flag("wake")).value_or(false)};
  TRY(call.reconfigure.set_port_rule(id, rule));
  return json_response(port_json(call, id, rule));
}

Result<Response> remove_port_rule(const Call& call) {
  const SandboxId id = TRY(call.sandbox()).id;
  TRY(call.reconfigure.set_port_rule(id, {TRY(port_in(call))}));
  return Response();
}

Result<Response> make_login_url(const Call& call) {
  const SandboxId id = TRY(call.sandbox()).id;
  const std::int64_t now = wall_clock_ms();
  const std::uint16_t port = TRY(port_in(call));
  const proxy::Grant grant{call.caller.issuer, TRY(call.access.count_logouts(id, port))};
  const std::optional<std::string> link = call.proxy.login_url(id, port, grant, now);
  if (!link) return fail(Fault::conflict, "{}", proxy::kNoListener);
  return json_response(
      {{"url", *link}, {"expires", format_time(now + proxy::kLoginUrlLife.count())}});
}

Result<Response> revoke_logins(const Call& call) {
  const SandboxId id = TRY(call.sandbox()).id;
  TRY(call.access.add_logout(id, TRY(port_in(call))));
  return Response();
}

Result<Response> open_tunnel(const Call& call) {
  const SandboxId id = TRY(call.sandbox()).id;
  const std::uint16_t port = TRY(port_in(call));
  if (to_lower(http::upgrade_of(call.request)) != "tcp")
    return fail(Fault::invalid, "send the headers 'Connection: Upgrade' and 'Upgrade: tcp'");
  Response response{101, {{"Connection", "Upgrade"}, {"Upgrade", "tcp"}}};
  response.relay = http::Relay{TRY(call.proxy.connect(id, port))};
  return response;
}

}  // namespace

Routes kPortRoutes = {
    {"GET", "/sandboxes/{id}/ports", Rank::sandbox, list_ports},
    {"GET", "/sandboxes/{id}/ports/{port}", Rank::sandbox, get_port},
    {"PUT", "/sandboxes/{id}/ports/{port}", Rank::tenant, put_port, "", Route::Body::json},
    {"DELETE", "/sandboxes/{id}/ports/{port}", Rank::tenant, remove_port_rule},
    {"POST", "/sandboxes/{id}/ports/{port}/login", Rank::sandbox, make_login_url},
    {"DELETE", "/sandboxes/{id}/ports/{port}/login", Rank::sandbox, revoke_logins},
    {"GET", "/sandboxes/{id}/ports/{port}/tunnel", Rank::sandbox, open_tunnel},
};

}  // namespace unclone::api::v1
