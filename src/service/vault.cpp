#include "service/vault.h"

#include <algorithm>

#include "base/environment.h"
#include "sandbox/secret_search.h"
#include "scan/issued.h"
#include "service/steps.h"

namespace unclone::service {
namespace {

using sandbox::GivenAs;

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

bool is_same_value(const sandbox::IssuedValue& one, const sandbox::IssuedValue& other) {
  return one.name == other.name && one.value.reveal() == other.value.reveal();
}

bool has_value(std::span<const sandbox::IssuedValue> list, const sandbox::IssuedValue& value) {
  return std::ranges::any_of(list, std::bind_front(is_same_value, std::cref(value)));
}

std::vector<std::string> revealed(std::span<const Secret> secrets) {
  std::vector<std::string> texts;
  texts.reserve(secrets.size());
  for (const Secret& secret : secrets) texts.emplace_back(secret.reveal());
  return texts;
}

Result<void> fulfil(const SecretWish& wish, const Vault* parent, wire::SecretFile& secret) {
  if (wish.inherit) {
    const wire::SecretFile* const own = parent ? find_secret(parent->current, wish.name) : nullptr;
    if (own == nullptr) {
      return fail(Fault::invalid, "there is no parent with a secret '{}' to inherit", wish.name);
    }
    secret = *own;
  } else if (wish.value) {
    secret.value = *wish.value;
  } else {
    std::string digits = to_hex(Secret::random(wish.generate).reveal());
    secret.value = Secret::take(digits);
  }
  secret.owner = wish.owner.value_or(secret.owner);
  secret.mode = wish.mode.value_or(secret.mode);
  return {};
}

}  // namespace

Result<Vault> Vault::open(Service& service, const SandboxRecord& record) {
  const std::string& sealed = record.details.secrets.sealed;
  if (sealed.empty()) return Vault();
  const Secret plain = TRY(about(fmt::format("the secrets of sandbox {}", record.id),
                                 service.host->shelf.store().unseal(record.id.text, sealed)));
  return wire::decode<Vault>(plain.reveal());
}

Result<void> Vault::seal_into(Service& service, SandboxRecord& record) const {
  if (!needs_search() && variables.empty() && keys.empty() && !identity) return {};
  catalog::SecretsRecord& secrets = record.details.secrets;
  secrets.names.clear();
  for (const wire::SecretFile& secret : current) secrets.names.push_back(secret.name);
  std::string plain = wire::encode(*this);
  secrets.sealed = TRY(service.host->shelf.store().seal(record.id.text, Secret::take(plain)));
  return {};
}

Result<void> Vault::grant(std::span<const SecretWish> wishes, const Vault* parent) {
  for (const SecretWish& wish : wishes) {
    wire::SecretFile* secret = find_secret(current, wish.name);
    if (secret == nullptr) secret = &current.emplace_back(wire::SecretFile{wish.name});
    TRY(fulfil(wish, parent, *secret));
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

void Vault::watch(const sandbox::IssuedValue& value) {
  const bool is_secret = value.given_as == GivenAs::secret;
  if (!is_secret && has_value(keys, value)) return;
  std::vector<sandbox::IssuedValue>& list = is_secret ? issued : past_keys;
  std::erase_if(list, std::bind_front(is_same_value, std::cref(value)));
  list.push_back({value.name, value.value, is_secret ? GivenAs::secret : GivenAs::past_variable});
  while (list.size() > (is_secret ? kMostIssued : kMostPastKeys) ||
         size_of_values(list) > kMostIssuedBytes) {
    list.erase(list.begin());
  }
}

std::vector<std::string> Vault::environment() const {
  return revealed(variables);
}

void Vault::inherit(const sandbox::Snapshot& origin) {
  const std::vector<std::string> own = environment();
  variables.clear();
  for (std::string& entry : overlay(revealed(origin.environment), own))
    variables.push_back(Secret::take(entry));
  for (const sandbox::IssuedValue& held : origin.held_secrets) {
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

Result<void> Vault::note_in(sandbox::Snapshot& snapshot, sandbox::Host& host,
                            const sandbox::Guest& guest) const {
  snapshot.environment = variables;
  for (const sandbox::IssuedValue& key : keys)
    sandbox::note_hit(snapshot, key, "in its environment");
  for (const sandbox::IssuedValue& key : past_keys) {
    if (!scan::is_searchable(key.value.reveal()))
      sandbox::note_hit(snapshot, key, "perhaps there: it is too short to search for");
  }
  // The search names the holders of the last ones, and only a secret's must be ended.
  std::vector<sandbox::IssuedValue> sought = past_keys;
  sought.insert(sought.end(), issued.begin(), issued.end());
  return sandbox::search_for_secrets(host, guest, sought, snapshot);
}

std::vector<catalog::SecretHit> Vault::strays_in(const sandbox::Snapshot& snapshot) const {
  std::vector<catalog::SecretHit> strays = snapshot.manifest.secrets;
  std::erase_if(strays, [&](const catalog::SecretHit& hit) {
    if (hit.is_variable) return true;
    bool is_given = false;
    for (const sandbox::IssuedValue& held : snapshot.held_secrets) {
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

Result<SandboxRecord> change_secrets(Service& service, const SandboxId& id,
                                     const std::function<Result<void>(Vault&)>& change) {
  const Held held = TRY(hold(service, id, {State::running, State::parked, State::lost}));
  const auto record = [&](const Vault& vault) {
    return catalog::amend_sandbox(service.database(), id, [&](SandboxRecord& sandbox) {
      return vault.seal_into(service, sandbox);
    });
  };
  const Vault before = TRY(Vault::open(service, held.record));
  Vault after = before;
  TRY(change(after));
  if (held.record.details.identity == catalog::IdentityMode::identical) {
    return fail(Fault::conflict, "sandbox {} is an identical clone, which takes no secrets", id);
  }
  // On record first: a value that reached the guest unrecorded would never be searched for.
  Result<SandboxRecord> changed = record(after);
  if (!changed || !held.resident) return changed;
  const Result<wire::Done> placed = held.resident->call(wire::PlaceSecrets{after.current});
  if (placed) held.resident->guest().secrets = after.current;
  if (placed) return changed;
  after.current = before.current;
  best_effort(record(after));
  held.resident->post(wire::PlaceSecrets{before.current}, best_effort<wire::Done>);
  return Failure(placed.error());
}

Result<void> watch_keys(Service& service, const SandboxId& id,
                        std::span<const std::string> environment) {
  const auto given = TRY(sandbox::keys_in(environment, GivenAs::past_variable));
  if (given.empty()) return {};
  const Vault known = TRY(Vault::open(service, TRY(catalog::get_sandbox(service.database(), id))));
  if (std::ranges::all_of(given, [&](const sandbox::IssuedValue& key) {
        return has_value(known.keys, key) || has_value(known.past_keys, key);
      })) {
    return {};
  }
  // A capture that has already read the vault must be over before the command starts.
  const Held held = TRY(hold(service, id, {State::running}));
  TRY(catalog::amend_sandbox(service.database(), id, [&](SandboxRecord& record) -> Result<void> {
    Vault vault = TRY(Vault::open(service, record));
    for (const sandbox::IssuedValue& key : given) vault.watch(key);
    return vault.seal_into(service, record);
  }));
  return {};
}

}  // namespace unclone::service
