#include "api/v1/credentials.h"

#include <algorithm>

#include "base/names.h"

namespace unclone::api::v1 {
namespace {

Result<std::vector<std::string>> read_texts(const Fields& body, std::string_view name) {
  constexpr std::size_t kLongest = 1024;
  const Json* const list = body.find(name);
  if (list == nullptr) return std::vector<std::string>();
  const auto is_text = [](const Json& entry) {
    return is_plain_text(entry) && entry.get_ref<const std::string&>().size() <= kLongest;
  };
  // An empty list would allow everything, which a caller whose list came out empty does not mean.
  if (list->is_array() && !list->empty() && list->size() <= intercept::kMostEntries &&
      std::ranges::all_of(*list, is_text)) {
    return list->get<std::vector<std::string>>();
  }
  return fail(Fault::invalid, "{} must be a list of from 1 to {} strings of up to {} bytes", name,
              intercept::kMostEntries, kLongest);
}

}  // namespace

Result<std::string> read_credential_name(std::string_view name) {
  constexpr std::size_t kLongest = 128;
  // The usual message quotes the name, which by a slip may be the value.
  if (check_name("", name, kLongest)) return to_lower(name);
  return fail(Fault::invalid,
              "a credential's name has up to {} letters, digits, '.', '_' and '-', and starts with "
              "a letter or digit",
              kLongest);
}

Result<std::optional<Secret>> read_credential_value(const Fields& body) {
  std::optional<std::string> given = TRY(body.text("value", 2 * intercept::kLargestValue));
  if (!given) return std::nullopt;
  const Secret value(trim(Secret::take(*given).reveal()));
  TRY(intercept::check_value(value.reveal()));
  return value;
}

Result<service::GrantRequest> read_grant(std::string_view name, const Fields& fields) {
  service::GrantRequest request{TRY(read_credential_name(name))};
  request.value = TRY(read_credential_value(fields));
  request.budget = TRY(fields.number("budget", 0, 1'000'000'000));
  return request;
}

Result<std::vector<service::GrantRequest>> read_grants(const Fields& body) {
  std::vector<service::GrantRequest> requests;
  const Json* const given = body.find("credentials");
  if (given == nullptr) return requests;
  if (!given->is_array() || given->size() > service::kMostGrants) {
    return fail(Fault::invalid, "credentials must be a list of up to {} names or objects",
                service::kMostGrants);
  }
  for (const Json& entry : *given) {
    const Fields fields = TRY(Fields::from(entry.is_string() ? Json{{"name", entry}} : entry,
                                           "a credential", {"name", "value", "budget"}));
    requests.push_back(TRY(read_grant(TRY(fields.text("name")).value_or(""), fields)));
  }
  return requests;
}

Result<std::optional<intercept::Binding>> read_binding(const Fields& body) {
  intercept::Binding binding;
  for (const std::string& host : TRY(read_texts(body, "hosts")))
    binding.hosts.push_back(TRY(net::parse_host(host)));
  binding.methods = TRY(read_texts(body, "methods"));
  binding.paths = TRY(read_texts(body, "paths"));
  binding.only_in = TRY(read_texts(body, "only_in"));
  binding.header = TRY(body.text("header", 256)).value_or("");
  binding.prefix = TRY(body.text("prefix", 256)).value_or("");
  binding.variable = TRY(body.text("env", 256)).value_or("");
  binding.plain_http = TRY(body.flag("plain_http")).value_or(false);
  if (binding == intercept::Binding()) return std::nullopt;
  if (binding.hosts.empty())
    return fail(Fault::invalid, "give the hosts that the credential is for, or its value alone");
  return TRY(intercept::check_binding(std::move(binding)));
}

}  // namespace unclone::api::v1
