#include "service/keeper.h"

#include "base/heap.h"
#include "base/repeating.h"
#include "sandbox/sweep.h"
#include "service/adoption.h"
#include "service/baking.h"
#include "service/ending.h"
#include "service/fleet/duties.h"
#include "service/pressure.h"
#include "service/refill.h"
#include "service/shortage.h"
#include "service/upkeep.h"

namespace unclone::service {

Keeper::Keeper(Service& service)
    : service_(&service),
      thread_(repeat(250ms,
                     [this] {
                       look_around();
                       return true;
                     })),
      watch_(repeat(100ms, [watch = ShortageWatch(service)]() mutable {
        watch.look();
        return true;
      })) {}

Keeper::~Keeper() {
  stop(Deadline::never());
}

void Keeper::stop(Deadline deadline) {
  thread_.request_stop();
  if (thread_.joinable()) thread_.join();
  chores_.wait(deadline);
}

void Keeper::look_around() {
  Service& service = *service_;
  service.loaded.drop_unused();
  service.host->standbys.drop_stale();
  for (const std::shared_ptr<Resident>& resident : service.pool.residents()) watch(resident);
  for (const auto& [id, resident] : service.roster.all()) {
    watch(resident);
    resident->sample_load();
    if (resident->death())
      start_chore("burying " + id.text,
                  [&service, dead = id] { return bury_if_dead(service, dead); });
  }
  for (const SandboxId& left : service.leftovers.ids()) {
    start_chore("taking over what is left of " + left.text,
                [&service, left] { return settle_leftover(service, left); });
  }
  for (const SandboxId& owing : service.arrears.owing()) {
    start_chore("recording what became of " + owing.text, [&service, owing]() -> Result<void> {
      const Turns::Turn turn = TRY(service.turns.take(owing.text, 2min));
      return service.arrears.settle(owing);
    });
  }
  if (service.node) look_after_node();
  if (under_pressure(service))
    start_chore("relieving memory", [&service] { return relieve_pressure(service); });
  if (service.sweep_due && !service.node)
    start_chore("sweeping the store", [this] { return sweep_store(); });
  if (next_folder_sweep_.passed()) {
    next_folder_sweep_ = 5s;
    if (!net::Links::obstacle()) {
      start_chore("sweeping the network", [&service] { return service.host->links.sweep(); });
    }
    start_chore("sweeping folders", [&service] { return sandbox::sweep_folders(*service.host); });
    start_chore("unloading snapshots", [&service] { return unload_retired(service); });
    retry_writes();
    trim_heap();
  }
  for (const auto& [key, bakes] : service.due_bakes.take()) {
    start_chore("baking " + key, [&service, due = bakes] { return replenish(service, due); });
  }
  if (!next_poll_.passed()) return;
  // Every node of a fleet asks the same database.
  next_poll_ = service.node ? 1s : 0s;
  start_chore("reading the catalog", [this] { return look_at_catalog(); });
  start_chore("measuring tenants' disks", [&service] { return measure_tenants(service); });
}

void Keeper::retry_writes() {
  Service& service = *service_;
  if (service.disk.read().is_short()) return;
  for (const auto& [id, resident] : service.roster.all()) {
    if (!resident->brake.waits_for_disk()) continue;
    start_chore("retrying a write of " + id.text,
                [&service, waiting = id] { return retry_write(service, waiting); });
  }
}

void Keeper::watch(const std::shared_ptr<Resident>& resident) {
  resident->sample_memory();
  if (!resident->image_is_arriving()) return;
  start_chore(fmt::format("watching the image of {}", fmt::ptr(resident.get())), [resident] {
    resident->watch_image();
    return Result<void>();
  });
}

Result<void> Keeper::look_at_catalog() {
  Service& service = *service_;
  const bool is_leader = leads(service);
  std::set<std::int64_t> leases = {service.lease()};
  if (is_leader) leases.insert(0);
  for (const std::int64_t lease : leases) {
    const auto expired = catalog::list_sandboxes(
        service.database(), {.expired_by = wall_clock_ms(), .limit = 64, .lease = lease});
    for (const SandboxRecord& record : expired.value_or(std::vector<SandboxRecord>())) {
      start_chore("expiring " + record.id.text,
                  [&service, id = record.id] { return expire(service, id); });
    }
  }
  if (is_leader && next_upkeep_.passed()) look_after_store();
  if (service.node && service.node->draining) {
    service.pool.trim({});
    service.host->standbys.drop_all();
    return {};
  }
  start_chore("counting the pools", [this, &service]() -> Result<void> {
    for (const catalog::Template& built : TRY(trim_pool(service))) {
      start_chore(fmt::format("refilling the pool of {}/{}", built.tenant, built.name()),
                  [&service, built] { return refill(service, built); });
    }
    return {};
  });
  return {};
}

void Keeper::look_after_node() {
  Service& service = *service_;
  service.host->fleet->lease->report(current_load(service));
  for (const auto& [id, resident] : service.roster.all()) {
    if (resident->limits_are_known) continue;
    start_chore("finding the limits of " + id.text,
                [&service, running = id] { return note_limits(service, running); });
  }
  if (!next_poll_.passed()) return;
  start_chore("looking after the warden", [&warden = service.node->warden] {
    return warden.keep_on_duty().and_then([&] { return warden.tidy(); });
  });
  start_chore("exchanging events",
              [&service] { return exchange_events(service, service.events.has_waiters()); });
  if (!next_fleet_sweep_.load().passed()) return;
  start_chore("sweeping", [this] { return sweep_for_fleet(); });
}

Result<void> Keeper::sweep_for_fleet() {
  Service& service = *service_;
  if (leads(service)) {
    TRY(service.host->fleet->database->forget_commits());
    TRY(sweep_patiently());
  } else {
    TRY(sandbox::sweep_layers(*service.host));
  }
  next_fleet_sweep_ = Deadline(service.config.gc_interval);
  return {};
}

void Keeper::look_after_store() {
  Service& service = *service_;
  next_upkeep_ = 1s;
  start_chore("expiring snapshots", [&service] { return expire_snapshots(service); });
  if (scrub_is_due(service))
    start_chore("scrubbing the store", [&service] { return scrub(service); });
  for (const catalog::Template& built : catalog::unhealthy_templates(service.database())
                                            .value_or(std::vector<catalog::Template>())) {
    start_chore(fmt::format("rebuilding template {}/{}", built.tenant, built.name()),
                [&service, built] { return heal(service, built); });
  }
}

Result<void> Keeper::sweep_store() {
  service_->sweep_due = false;
  Result<void> swept = sweep_patiently();
  if (!swept) service_->sweep_due = true;
  return swept;
}

/// New captures wait behind a sweep, so it gives up soon. Each try waits longer, or long stores
/// that overlap would hold it off for ever.
Result<void> Keeper::sweep_patiently() {
  const bool swept = TRY(sandbox::sweep(*service_->host, sweep_patience_));
  sweep_patience_ = swept ? Milliseconds(3s) : std::min<Milliseconds>(2 * sweep_patience_, 1min);
  if (!swept) return fail(Fault::busy, "the store is in use");
  return {};
}

void Keeper::start_chore(const std::string& name, std::function<Result<void>()> chore) {
  constexpr Milliseconds kLongestPause = 1min;
  const std::scoped_lock lock(mutex_);
  std::erase_if(setbacks_, [&](const auto& entry) {
    return entry.second.until.end() + 2 * kLongestPause < Clock::now();
  });
  const auto setback = setbacks_.find(name);
  if (under_way_.contains(name) || (setback != setbacks_.end() && !setback->second.until.passed()))
    return;
  const bool started = chores_.start([this, name, kLongestPause, chore = std::move(chore)] {
    const Result<void> outcome = chore();
    const std::scoped_lock ending(mutex_);
    under_way_.erase(name);
    if (outcome || outcome.error().fault == Fault::not_found) {
      setbacks_.erase(name);
      return;
    }
    Setback& again = setbacks_[name];
    again.pause = std::min(2 * again.pause, kLongestPause);
    again.until = again.pause;
    const std::string& cause = outcome.error().message;
    service_->host->progress(
        Tell::step, fmt::format("{} failed, and will be tried again in {}: {}", name,
                                format_duration(again.pause), cause.substr(0, cause.find('\n'))));
  });
  if (started) under_way_.insert(name);
}

}  // namespace unclone::service
