#include "service/state/vault.h"

#include <algorithm>

#include "base/process/environment.h"
#include "base/text/text.h"
#include "scan/issued/issued.h"
#include "snapshots/secret_hits.h"

namespace unclone::service {
namespace {

using snapshots::GivenAs;

/// They go to the guest in one frame.
constexpr std::size_t kLargestSet = 512 * kKiB;
constexpr std::size_t kMostIssued = 1000;
constexpr std::size_t kMostPastKeys = 100;
constexpr std::size_t kMostIssuedBytes = kMiB;

template <class List>
std::size_t size_of_values(const List& secrets) {
  std::size_t size = 0;
  for (const auto& secret : secrets) size += secret.value.reveal().size();
  return size;
}

template <class List>
auto* find_secret(List& secrets, const std::string& name) {
  const auto found = std::ranges::find(secrets, name, &wire::SecretFile::name);
  return found == secrets.end() ? nullptr : &*found;
}

bool is_same_value(const snapshots::IssuedValue& one, const snapshots::IssuedValue& other) {
  return one.name == other.name && one.value.reveal() == other.value.reveal();
}

bool has_value(std::span<const snapshots::IssuedValue> list, const snapshots::IssuedValue& value) {
  return std::ranges::any_of(list, std::bind_front(is_same_value, std::cref(value)));
}

std::vector<std::string> revealed(std::span<const Secret> secrets) {
  std::vector<std::string> texts;
  texts.reserve(secrets.size());
  for (const Secret& secret : secrets) texts.emplace_back(secret.reveal());
  return texts;
}

Result<void> fulfil(const SecretRequest& request, const Vault* parent, wire::SecretFile& secret) {
  if (request.inherit) {
    const wire::SecretFile* const own =
        parent ? find_secret(parent->current, request.name) : nullptr;
    if (own == nullptr) {
      return fail(Fault::invalid, "there is no parent with a secret '{}' to inherit", request.name);
    }
    secret = *own;
  } else if (request.value) {
    secret.value = *request.value;
  } else {
    std::string digits = to_hex(Secret::random(request.generate).reveal());
    secret.value = Secret::take(digits);
  }
  secret.owner = request.owner.value_or(secret.owner);
  secret.mode = request.mode.value_or(secret.mode);
  return {};
}

}  // namespace

Result<Vault> Vault::open(const store::Store& store, const catalog::SandboxRecord& record) {
  const std::string& sealed = record.details.secrets.sealed;
  if (sealed.empty()) return Vault();
  const Secret plain = TRY(about(fmt::format("the secrets of sandbox {}", record.id),
                                 store.unseal(record.id.text, sealed)));
  return wire::decode<Vault>(plain.reveal());
}

Result<void> Vault::seal_into(const store::Store& store, catalog::SandboxRecord& record) const {
  catalog::SecretsRecord& secrets = record.details.secrets;
  if (secrets.sealed.empty() && !needs_search() && variables.empty() && keys.empty() && !identity &&
      own_values.empty() && own_rules.empty()) {
    return {};
  }
  secrets.names.clear();
  for (const wire::SecretFile& secret : current) secrets.names.push_back(secret.name);
  std::string plain = wire::encode(*this);
  secrets.sealed = TRY(store.seal(record.id.text, Secret::take(plain)));
  return {};
}

Result<void> Vault::grant(std::span<const SecretRequest> requests, const Vault* parent) {
  for (const SecretRequest& request : requests) {
    wire::SecretFile* secret = find_secret(current, request.name);
    if (secret == nullptr) secret = &current.emplace_back(wire::SecretFile{request.name});
    TRY(fulfil(request, parent, *secret));
  }
  if (current.size() > kMostSecrets || size_of_values(current) > kLargestSet) {
    return fail(Fault::invalid, "a sandbox has at most {} secrets, of {} together", kMostSecrets,
                format_size(kLargestSet));
  }
  // All of them, so that none that is in use is ever the oldest.
  for (const wire::SecretFile& secret : current) watch({secret.name, secret.value});
  return {};
}

Result<void> Vault::withdraw(const std::string& name) {
  if (std::erase_if(current, [&](const auto& secret) { return secret.name == name; }) > 0)
    return {};
  return fail(Fault::not_found, "the sandbox has no secret '{}'", name);
}

void Vault::watch(const snapshots::IssuedValue& value) {
  const bool is_secret = value.given_as == GivenAs::secret;
  if (!is_secret && has_value(keys, value)) return;
  std::vector<snapshots::IssuedValue>& list = is_secret ? issued : past_keys;
  std::erase_if(list, std::bind_front(is_same_value, std::cref(value)));
  list.push_back({value.name, value.value, is_secret ? GivenAs::secret : GivenAs::past_variable});
  while (list.size() > (is_secret ? kMostIssued : kMostPastKeys) ||
         size_of_values(list) > kMostIssuedBytes) {
    list.erase(list.begin());
  }
}

bool Vault::watches_key(const snapshots::IssuedValue& key) const {
  return has_value(keys, key) || has_value(past_keys, key);
}

std::vector<std::string> Vault::environment() const {
  return revealed(variables);
}

void Vault::inherit(const snapshots::Snapshot& origin) {
  const std::vector<std::string> own = environment();
  variables.clear();
  for (std::string& entry : overlay(revealed(origin.environment), own))
    variables.push_back(Secret::take(entry));
  for (const snapshots::IssuedValue& held : origin.held_secrets) {
    const auto replaces_it = [&](std::string_view entry) {
      return entry.starts_with(held.name + '=');
    };
    if (held.given_as == GivenAs::variable && std::ranges::none_of(own, replaces_it)) {
      keys.push_back(held);
    } else {
      watch(held);
    }
  }
  // Last, so that none that is in use is the oldest.
  for (const wire::SecretFile& secret : current) watch({secret.name, secret.value});
}

std::vector<snapshots::IssuedValue> Vault::note_in(snapshots::Snapshot& snapshot) const {
  snapshot.environment = variables;
  for (const snapshots::IssuedValue& key : keys)
    snapshots::note_hit(snapshot, key, "in its environment");
  for (const snapshots::IssuedValue& key : past_keys) {
    if (!scan::is_searchable(key.value.reveal()))
      snapshots::note_hit(snapshot, key, "perhaps there: it is too short to search for");
  }
  // The search names the holders of the last ones, and only a secret's must be ended.
  std::vector<snapshots::IssuedValue> sought = past_keys;
  sought.insert(sought.end(), issued.begin(), issued.end());
  return sought;
}

std::vector<catalog::SecretHit> Vault::strays_in(const snapshots::Snapshot& snapshot) const {
  std::vector<catalog::SecretHit> strays = snapshot.manifest.secrets;
  std::erase_if(strays, [&](const catalog::SecretHit& hit) {
    if (hit.is_variable) return true;
    bool is_given = false;
    for (const snapshots::IssuedValue& held : snapshot.held_secrets) {
      if (held.name != hit.name || held.given_as != GivenAs::secret) continue;
      is_given = std::ranges::any_of(current, [&](const wire::SecretFile& secret) {
        return secret.value.reveal() == held.value.reveal();
      });
      if (!is_given) break;
    }
    return is_given;
  });
  return strays;
}

}  // namespace unclone::service
