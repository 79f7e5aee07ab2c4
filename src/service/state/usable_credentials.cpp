#include "service/state/usable_credentials.h"

#include <algorithm>

#include "base/text/base64.h"
#include "scan/variables.h"

namespace unclone::service {
namespace {

constexpr std::string_view kReference = "${e2b.secrets.";

/// A server may echo the token without its scheme, or the password of a login.
void hide(std::string_view value, intercept::Credential& credential) {
  const auto add = [&](std::string_view part) {
    if (part.size() >= intercept::kShortestValue) credential.hidden.emplace_back(part);
  };
  const std::string_view last_word = value.substr(value.rfind(' ') + 1);
  add(value);
  add(last_word);
  if (!to_lower(value).starts_with("basic ")) return;
  const std::string login = from_base64(last_word).value_or("");
  add(std::string_view(login).substr(login.find(':') + 1));
}

Result<intercept::Credential> from_grant(const store::Store& store,
                                         catalog::CredentialRecord record, const Vault& vault) {
  intercept::Credential credential{
      .name = std::move(record.name),
      .binding = std::move(record.details.binding),
      .value = TRY(store.unseal(record.id.text, record.details.sealed)),
      .counted = {record.id.text}};
  // The sandbox must not get at the tenant's value through the host either.
  hide(credential.value.reveal(), credential);
  const auto own = std::ranges::find(vault.own_values, record.id, &OwnValue::credential);
  if (own != vault.own_values.end()) {
    credential.value = own->value;
    hide(credential.value.reveal(), credential);
  }
  if (!credential.binding.header.empty()) {
    std::string value = credential.binding.prefix + std::string(credential.value.reveal());
    credential.headers.push_back({credential.binding.header, Secret::take(value)});
  }
  return credential;
}

Result<intercept::Credential> from_rule(catalog::Database& database, const store::Store& store,
                                        const std::string& tenant, const HeaderRule& rule) {
  intercept::Credential credential{.binding = {.hosts = {rule.host}}};
  for (const intercept::SecretHeader& header : rule.headers) {
    if (holds_key(header)) hide(header.value.reveal(), credential);
    std::string filled;
    std::string_view rest = header.value.reveal();
    for (std::size_t at = 0; (at = rest.find(kReference)) != std::string_view::npos;) {
      filled += rest.substr(0, at);
      rest.remove_prefix(at + kReference.size());
      const std::string name = to_lower(rest.substr(0, rest.find('}')));
      rest.remove_prefix(std::min(name.size() + 1, rest.size()));
      const auto secret = TRY(if_found(catalog::find_credential(database, tenant, name)));
      // One that is bound to hosts must not be sent wherever a rule says.
      if (!secret || !secret->details.binding.hosts.empty() ||
          filled.size() > 4 * intercept::kLargestValue) {
        credential.problem = fmt::format("its rule names the secret '{}', which does not exist",
                                         printable(name.substr(0, 128)));
        return credential;
      }
      const Secret value = TRY(store.unseal(secret->id.text, secret->details.sealed));
      hide(value.reveal(), credential);
      credential.counted.push_back(secret->id.text);
      filled += value.reveal();
    }
    credential.headers.push_back({header.name, Secret::take(filled.append(rest))});
  }
  return credential;
}

}  // namespace

bool holds_key(const intercept::SecretHeader& header) {
  const std::string_view value = header.value.reveal();
  const std::string_view last_word = value.substr(value.rfind(' ') + 1);
  if (last_word.starts_with(kReference) && last_word.find('}') == last_word.size() - 1 &&
      value.size() - last_word.size() < intercept::kShortestValue) {
    return false;
  }
  return scan::is_key(fmt::format("{}={}", header.name, value)).value_or(true);
}

Result<intercept::Credentials> usable_credentials(catalog::Database& database,
                                                  const store::Store& store,
                                                  const catalog::SandboxRecord& sandbox,
                                                  const Vault& vault) {
  intercept::Credentials all;
  for (const catalog::Grant& grant : sandbox.details.grants) {
    if (auto record = TRY(if_found(catalog::get_credential(database, grant.credential))))
      all.push_back(TRY(from_grant(store, *std::move(record), vault)));
  }
  for (const HeaderRule& rule : vault.own_rules.headers)
    all.push_back(TRY(from_rule(database, store, sandbox.tenant, rule)));
  return all;
}

}  // namespace unclone::service
