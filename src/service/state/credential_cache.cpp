#include "service/state/credential_cache.h"

#include <algorithm>

#include "base/names.h"
#include "service/state/usable_credentials.h"
#include "vm/trust.h"

namespace unclone::service {

struct CredentialCache::State {
  using Counts = std::map<std::pair<SandboxId, catalog::CredentialId>, catalog::Uses>;

  void publish(Event event) {
    const std::scoped_lock lock(telling);
    if (events != nullptr) events->publish(std::move(event));
  }

  Result<std::shared_ptr<const intercept::Authority>> get_authority() {
    const std::scoped_lock lock(mutex);
    if (!authority) authority = TRY(vm::authority_of(store));
    return authority;
  }

  void count(const Counts& more) {
    const std::scoped_lock lock(mutex);
    for (const auto& [whose, uses] : more) {
      catalog::Uses& sum = uncounted[whose];
      sum = {sum.requests + uses.requests, std::max(sum.last, uses.last)};
    }
  }

  const std::shared_ptr<catalog::Database> database;
  const store::Store store;
  const bool in_fleet;
  Events* events;
  std::mutex telling;
  std::atomic<std::uint64_t> changes = 0;
  /// Whoever has written the counts knows that none is still on its way.
  std::mutex writing;

  std::mutex mutex;
  std::shared_ptr<const intercept::Authority> authority;
  Counts uncounted;
};

namespace {

/// One sandbox's part of the cache.
class Wallet {
 public:
  Wallet(std::shared_ptr<CredentialCache::State> state, SandboxId id)
      : state_(std::move(state)), id_(std::move(id)) {}

  Result<std::shared_ptr<const intercept::Credentials>> current() {
    const std::scoped_lock lock(mutex_);
    const std::uint64_t changes = state_->changes;
    if (usable_ && changes == changes_ && !expiry_.passed()) return usable_;
    // From before the reading, which may be slow.
    const Deadline expiry =
        state_->in_fleet ? Deadline(CredentialCache::kTrustedInFleet) : Deadline::never();
    const SandboxRecord sandbox = TRY(catalog::get_sandbox(*state_->database, id_));
    usable_ = std::make_shared<intercept::Credentials>(TRY(usable_credentials(
        *state_->database, state_->store, sandbox, TRY(Vault::open(state_->store, sandbox)))));
    grants_ = sandbox.details.grants;
    changes_ = changes;
    expiry_ = expiry;
    return usable_;
  }

  Result<void> spend(std::span<const std::string> ids) {
    const catalog::Uses one{1, wall_clock_ms()};
    CredentialCache::State::Counts unlimited;
    std::vector<catalog::Grant> limited;
    std::unique_lock lock(mutex_);
    for (const std::string& id : ids) {
      const auto grant =
          std::ranges::find(grants_, catalog::CredentialId{id}, &catalog::Grant::credential);
      if (grant != grants_.end() && grant->last_request) {
        limited.push_back(*grant);
      } else {
        unlimited[{id_, {id}}] = one;
      }
    }
    lock.unlock();
    if (!limited.empty()) TRY(draw_on(limited, one));
    state_->count(unlimited);
    return {};
  }

 private:
  /// A budget holds through a crash, so each use is on record before its request leaves.
  Result<void> draw_on(std::span<const catalog::Grant> grants, catalog::Uses one) const {
    catalog::Database& database = *state_->database;
    return database.transact([&]() -> Result<void> {
      std::map<catalog::CredentialId, catalog::Uses> uses = TRY(catalog::get_uses(database, id_));
      for (const catalog::Grant& grant : grants) {
        if (uses[grant.credential].requests >= grant.last_request) {
          return fail(Fault::over_quota, "the sandbox has used up its budget for the credential {}",
                      TRY(catalog::get_credential(database, grant.credential)).name);
        }
        TRY(catalog::add_uses(database, id_, grant.credential, one));
      }
      return {};
    });
  }

  const std::shared_ptr<CredentialCache::State> state_;
  const SandboxId id_;
  std::mutex mutex_;
  std::shared_ptr<const intercept::Credentials> usable_;
  std::vector<catalog::Grant> grants_;
  std::uint64_t changes_ = 0;
  Deadline expiry_ = 0s;
};

}  // namespace

CredentialCache::CredentialCache(std::shared_ptr<catalog::Database> database, store::Store store,
                                 Events& events, bool in_fleet)
    : state_(new State{std::move(database), std::move(store), in_fleet, &events}) {}

CredentialCache::~CredentialCache() {
  const std::scoped_lock lock(state_->telling);
  state_->events = nullptr;
}

Result<CredentialCache::Terms> CredentialCache::terms_for(const SandboxRecord& sandbox,
                                                          const Vault& vault) const {
  const auto oversight = std::make_shared<net::Oversight>();
  oversight->on_refusal = [state = state_, tenant = sandbox.tenant,
                           id = sandbox.id](const std::string& refusal) {
    state->publish({"egress", tenant, id, {}, false, printable(refusal)});
  };
  oversight->proxy = vault.own_rules.proxy;
  Terms terms{oversight};
  for (const intercept::Credential& credential :
       TRY(usable_credentials(*state_->database, state_->store, sandbox, vault))) {
    const intercept::Binding& binding = credential.binding;
    std::ranges::copy(binding.endpoints(), std::back_inserter(oversight->endpoints));
    if (!binding.variable.empty())
      terms.variables.push_back(binding.variable + '=' + placeholder_of(credential.name));
  }
  if (oversight->endpoints.empty()) return terms;
  const auto wallet = std::make_shared<Wallet>(state_, sandbox.id);
  oversight->authority = TRY(state_->get_authority());
  oversight->credentials = std::bind_front(&Wallet::current, wallet);
  oversight->spend = std::bind_front(&Wallet::spend, wallet);
  return terms;
}

void CredentialCache::forget() const {
  ++state_->changes;
}

bool CredentialCache::has_uncounted() const {
  const std::scoped_lock lock(state_->mutex);
  return !state_->uncounted.empty();
}

Result<void> CredentialCache::write_counts() const {
  const std::scoped_lock turn(state_->writing);
  std::unique_lock lock(state_->mutex);
  const State::Counts counts = std::exchange(state_->uncounted, {});
  lock.unlock();
  if (counts.empty()) return {};
  Result<void> written = state_->database->transact([&]() -> Result<void> {
    for (const auto& [whose, uses] : counts)
      TRY(catalog::add_uses(*state_->database, whose.first, whose.second, uses));
    return {};
  });
  if (!written) state_->count(counts);
  return written;
}

}  // namespace unclone::service
