// The routes of tenants' credentials, and of sandboxes' rights to them.
#include "api/v1/credentials.h"

#include "api/v1/requests.h"
#include "base/names.h"

namespace unclone::api::v1 {
namespace {

Json credential_json(const catalog::CredentialRecord& credential) {
  const intercept::Binding& binding = credential.details.binding;
  const auto unless_empty = [](const std::string& text) {
    return text.empty() ? Json() : Json(text);
  };
  return {{"name", credential.name},
          {"tenant", credential.tenant},
          {"placeholder", placeholder_of(credential.name)},
          {"env", unless_empty(binding.variable)},
          {"hosts", binding.hosts},
          {"methods", binding.methods},
          {"paths", binding.paths},
          {"only_in", binding.only_in},
          {"header", unless_empty(binding.header)},
          {"prefix", unless_empty(binding.prefix)},
          {"plain_http", binding.plain_http},
          {"version", credential.details.version},
          {"created_at", format_time(credential.created)},
          {"updated_at", format_time(credential.details.updated)}};
}

Result<catalog::CredentialRecord> named_credential(const Call& call) {
  const std::string name = TRY(read_credential_name(call.slots.at(0)));
  return call.credentials.find(TRY(tenant_in(call)), name);
}

Result<Response> set_credential(const Call& call) {
  const std::string tenant = TRY(tenant_in(call));
  TRY(check_name("a tenant", tenant));
  const std::string name = TRY(read_credential_name(call.slots.at(0)));
  const Fields body = TRY(call.body(
      {"value", "hosts", "methods", "paths", "only_in", "header", "prefix", "env", "plain_http"}));
  const std::optional<Secret> value = TRY(read_credential_value(body));
  if (!value) return fail(Fault::invalid, "give the credential's value");
  const service::CredentialChange change{*value, TRY(read_binding(body))};
  // Those two are shown to anyone who lists the credentials.
  if (change.binding && (change.binding->variable + change.binding->prefix).find(value->reveal()) !=
                            std::string::npos) {
    return fail(Fault::invalid, "env is a variable's name and prefix is public; one has the value");
  }
  return json_response(credential_json(TRY(call.credentials.set(tenant, name, change))));
}

Result<Response> list_credentials(const Call& call) {
  Json items = Json::array();
  for (const catalog::CredentialRecord& credential :
       TRY(call.credentials.list(call.caller.scope())))
    items.push_back(credential_json(credential));
  return json_response({{"items", items}});
}

Result<Response> inspect_credential(const Call& call) {
  return json_response(credential_json(TRY(named_credential(call))));
}

Result<Response> remove_credential(const Call& call) {
  TRY(call.credentials.remove(TRY(named_credential(call))));
  return Response();
}

Result<Response> list_grants(const Call& call) {
  Json items = Json::array();
  for (const auto& [name, grant, uses] : TRY(call.credentials.uses_by(TRY(call.sandbox())))) {
    Json left;
    if (grant && grant->last_request)
      left = std::max<std::int64_t>(*grant->last_request - uses.requests, 0);
    items.push_back({{"name", name},
                     {"granted", grant.has_value()},
                     {"own_value", grant && grant->has_own_value},
                     {"requests", uses.requests},
                     {"budget", left},
                     {"last_used_at", uses.last != 0 ? Json(format_time(uses.last)) : Json()}});
  }
  return json_response({{"items", items}});
}

Result<Response> grant_credential(const Call& call) {
  const SandboxId id = TRY(call.sandbox()).id;
  TRY(call.credentials.grant(
      id, TRY(read_grant(call.slots.at(1), TRY(call.body({"value", "budget"}))))));
  return Response();
}

Result<Response> revoke_credential(const Call& call) {
  const SandboxId id = TRY(call.sandbox()).id;
  TRY(call.credentials.revoke(id, TRY(read_credential_name(call.slots.at(1)))));
  return Response();
}

}  // namespace

Routes kCredentialRoutes = {
    {"GET", "/credentials", Rank::tenant, list_credentials},
    {"PUT", "/credentials/{name}", Rank::tenant, set_credential, "tenant", Route::Body::json},
    {"GET", "/credentials/{name}", Rank::tenant, inspect_credential, "tenant"},
    {"DELETE", "/credentials/{name}", Rank::tenant, remove_credential, "tenant"},
    {"GET", "/sandboxes/{id}/credentials", Rank::tenant, list_grants},
    {"PUT", "/sandboxes/{id}/credentials/{name}", Rank::tenant, grant_credential, "",
     Route::Body::json},
    {"DELETE", "/sandboxes/{id}/credentials/{name}", Rank::tenant, revoke_credential},
};

}  // namespace unclone::api::v1
