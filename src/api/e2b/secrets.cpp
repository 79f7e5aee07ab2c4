// E2B's secrets: credentials that are bound to no host, and that sandboxes' rules name.
#include <algorithm>

#include "api/e2b/routes.h"
#include "api/v1/credentials.h"
#include "api/v1/requests.h"

namespace unclone::api::e2b {
namespace {

using catalog::CredentialRecord;
using Expecting = service::CredentialChange::Expecting;

constexpr std::string_view kSecretPrefix = "sec_";

std::string secret_id(const CredentialRecord& secret) {
  return std::string(kSecretPrefix) + secret.id.digits();
}

Json secret_json(const CredentialRecord& secret) {
  Json metadata = Json::object();
  for (const catalog::Label& label : secret.details.labels) metadata[label.name] = label.value;
  return {{"secretID", secret_id(secret)},
          {"name", secret.name},
          {"currentVersion", secret.details.version},
          {"metadata", metadata},
          {"createdAt", format_time(secret.created)},
          {"updatedAt", format_time(secret.details.updated)}};
}

Result<std::vector<CredentialRecord>> all_secrets(const Call& call) {
  std::vector<CredentialRecord> all = TRY(call.credentials.list(call.caller.tenant));
  std::erase_if(all,
                [](const CredentialRecord& one) { return !one.details.binding.hosts.empty(); });
  return all;
}

/// By its ID or its name.
Result<CredentialRecord> named_secret(const Call& call) {
  const std::string wanted = to_lower(call.slots.at(0));
  for (CredentialRecord& secret : TRY(all_secrets(call))) {
    if (secret.name == wanted || secret_id(secret) == wanted) return std::move(secret);
  }
  return fail(Fault::not_found, "there is no such secret");
}

Result<Response> store_secret(const Call& call, const std::string& name, const Fields& body,
                              Expecting expecting) {
  const std::optional<Secret> value = TRY(v1::read_credential_value(body));
  if (!value) return fail(Fault::invalid, "give value");
  service::CredentialChange change{*value, std::nullopt, {}, expecting};
  if (expecting == Expecting::absent) change.binding.emplace();
  if (body.find("metadata") != nullptr) change.labels = TRY(v1::read_labels(body, "metadata"));
  return json_response(secret_json(TRY(call.credentials.set(call.caller.tenant, name, change))),
                       expecting == Expecting::absent ? 201 : 200);
}

Result<Response> create_secret(const Call& call) {
  const Fields body = TRY(call.body({"name", "value", "metadata"}));
  const std::string name = TRY(v1::read_credential_name(TRY(body.text("name")).value_or("")));
  if (name.starts_with(kSecretPrefix))
    return fail(Fault::invalid, "only a secret's ID starts with {}", kSecretPrefix);
  return store_secret(call, name, body, Expecting::absent);
}

Result<Response> update_secret(const Call& call) {
  const std::string name = TRY(named_secret(call)).name;
  return store_secret(call, name, TRY(call.body({"value", "metadata"})), Expecting::present);
}

Result<Response> list_secrets(const Call& call) {
  const std::int64_t limit = TRY(read_page_size(call));
  const std::string after = call.query("nextToken").value_or("");
  std::vector<CredentialRecord> all = TRY(all_secrets(call));
  std::ranges::sort(all, {}, &CredentialRecord::name);
  Json items = Json::array();
  for (const CredentialRecord& secret : all) {
    if (secret.name <= after) continue;
    if (std::ssize(items) == limit)
      return page_response(items, items.back().at("name").get<std::string>());
    items.push_back(secret_json(secret));
  }
  return page_response(items, {});
}

Result<Response> get_secret(const Call& call) {
  return json_response(secret_json(TRY(named_secret(call))));
}

Result<Response> delete_secret(const Call& call) {
  TRY(call.credentials.remove(TRY(named_secret(call))));
  return Response();
}

}  // namespace

v1::Routes kSecretRoutes = {
    {"GET", "/secrets", Rank::tenant, list_secrets, "limit nextToken"},
    {"POST", "/secrets", Rank::tenant, create_secret, "", Route::Body::json},
    {"GET", "/secrets/{name}", Rank::tenant, get_secret},
    {"POST", "/secrets/{name}", Rank::tenant, update_secret, "", Route::Body::json},
    {"DELETE", "/secrets/{name}", Rank::tenant, delete_secret},
};

}  // namespace unclone::api::e2b
