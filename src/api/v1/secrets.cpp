#include "api/v1/secrets.h"

#include <array>

#include "api/v1/call.h"
#include "base/names.h"
#include "base/text/base64.h"

namespace unclone::api::v1 {
namespace {

using service::SecretRequest;

const Fields::Names kSecretFields = {"value",   "value_base64", "generate",
                                     "inherit", "owner",        "mode"};

Result<std::optional<Secret>> read_value(const Fields& fields) {
  std::optional<std::string> value = TRY(fields.text("value", service::kLargestSecret));
  if (const auto encoded = TRY(fields.text("value_base64", 2 * service::kLargestSecret))) {
    if (value) return fail(Fault::invalid, "give value or value_base64, and not both");
    value = from_base64(*encoded);
    if (!value) return fail(Fault::invalid, "value_base64 is not base64");
  }
  if (!value) return std::nullopt;
  if (value->empty() || value->size() > service::kLargestSecret) {
    return fail(Fault::invalid, "a value has from 1 byte to {}",
                format_size(service::kLargestSecret));
  }
  return Secret::take(*value);
}

Result<SecretRequest> read_secret(const std::string& name, const Fields& fields) {
  SecretRequest request{name};
  request.value = TRY(read_value(fields));
  request.generate = TRY(fields.number("generate", 16, 1024)).value_or(0);
  request.inherit = TRY(fields.flag("inherit")).value_or(false);
  if (std::ranges::count(
          std::array{request.value.has_value(), request.generate > 0, request.inherit}, true) !=
      1) {
    return fail(Fault::invalid, "give one of value, value_base64, generate and inherit");
  }
  request.owner = TRY(fields.text("owner", 64));
  if (const auto mode = TRY(fields.text("mode", 8))) {
    request.mode = parse_number<std::uint32_t>(*mode, 8);
    if (request.mode.value_or(01000) > 0777)
      return fail(Fault::invalid, "mode is in octal, such as \"0440\"");
  }
  return request;
}

Result<Response> put_secret(const Call& call) {
  const SandboxId id = TRY(call.sandbox()).id;
  TRY(check_secret_name(call.slots.at(1)));
  const std::array requests = {TRY(read_secret(call.slots[1], TRY(call.body(kSecretFields))))};
  TRY(call.reconfigure.change_secrets(
      id, [&](service::Vault& vault) { return vault.grant(requests); }));
  return Response();
}

Result<Response> withdraw_secret(const Call& call) {
  const SandboxId id = TRY(call.sandbox()).id;
  TRY(check_secret_name(call.slots.at(1)));
  TRY(call.reconfigure.change_secrets(
      id, [&](service::Vault& vault) { return vault.withdraw(call.slots[1]); }));
  return Response();
}

}  // namespace

Result<void> check_secret_name(std::string_view name) {
  // The usual message quotes the name, which by a slip may be the value.
  if (check_name("a secret", name)) return {};
  return fail(Fault::invalid,
              "a secret's name has up to 64 letters, digits, '.', '_' and '-', and starts with a "
              "letter or digit");
}

Result<std::vector<SecretRequest>> read_secrets(const Fields& body) {
  std::vector<SecretRequest> requests;
  const Json* const given = body.find("secrets");
  if (given == nullptr) return requests;
  if (!given->is_object() || given->size() > service::kMostSecrets) {
    return fail(Fault::invalid, "secrets must be an object of up to {} names",
                service::kMostSecrets);
  }
  for (const auto& entry : given->items()) {
    TRY(check_secret_name(entry.key()));
    const Json& spec = entry.value();
    const Result<Fields> fields =
        Fields::from(spec.is_string() ? Json{{"value", spec}} : spec, "it", kSecretFields);
    requests.push_back(TRY(about("the secret " + entry.key(),
                                 fields.and_then(std::bind_front(read_secret, entry.key())))));
  }
  return requests;
}

Routes kSecretRoutes = {
    {"PUT", "/sandboxes/{id}/secrets/{name}", Rank::tenant, put_secret, "", Route::Body::json},
    {"DELETE", "/sandboxes/{id}/secrets/{name}", Rank::tenant, withdraw_secret},
};

}  // namespace unclone::api::v1
