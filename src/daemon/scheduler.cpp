#include "daemon/scheduler.h"

#include "base/heap.h"
#include "base/process/repeating.h"
#include "snapshots/sweep.h"

namespace unclone::daemon {

Scheduler::Scheduler(service::Service& service, fleet::LocalNode* node)
    : service_(&service),
      node_(node),
      thread_(repeat(250ms,
                     [this] {
                       look_around();
                       return true;
                     })),
      watch_(repeat(100ms, [&service] {
        service.shortage.look();
        return true;
      })) {}

Scheduler::~Scheduler() {
  stop(Deadline::never());
}

void Scheduler::stop(Deadline deadline) {
  thread_.request_stop();
  if (thread_.joinable()) thread_.join();
  chores_.wait(deadline);
}

void Scheduler::look_around() {
  service::Service& service = *service_;
  service.loaded.drop_unused();
  service.vms.standbys.drop_stale();
  for (const std::shared_ptr<service::Instance>& instance : service.pool.instances())
    watch(instance);
  for (const auto& [id, instance] : service.instances.all()) {
    watch(instance);
    instance->sample_load();
    if (instance->death())
      chores_.start("storing the disk of " + id.text,
                    [&service, dead = id] { return service.reaper.mark_lost_if_dead(dead); });
  }
  for (const SandboxId& left : service.leftovers.ids()) {
    chores_.start("taking over what is left of " + left.text,
                  [&service, left] { return service.reaper.settle_leftover(left); });
  }
  for (const SandboxId& pending : service.pending_writes.pending()) {
    chores_.start(
        "recording what became of " + pending.text, [&service, pending]() -> Result<void> {
          const service::NamedLocks::Guard guard = TRY(service.locks.take(pending.text, 2min));
          return service.pending_writes.settle(pending);
        });
  }
  if (node_ != nullptr) look_after_node();
  if (service.admission.under_pressure())
    chores_.start("relieving memory", [&service] { return service.pressure.relieve(); });
  if (service.sweep_due && node_ == nullptr)
    chores_.start("sweeping the store", [this] { return sweep_store(); });
  if (next_folder_sweep_.passed()) {
    next_folder_sweep_ = 5s;
    if (!net::Links::obstacle()) {
      chores_.start("sweeping the network", [&service] { return service.vms.network.sweep(); });
    }
    chores_.start("sweeping folders",
                  [&service] { return snapshots::sweep_folders(service.config.host); });
    chores_.start("unloading snapshots", [&service] { return service.upkeep.unload_retired(); });
    retry_writes();
    trim_heap();
  }
  for (const auto& [key, bakes] : service.baker.due.take()) {
    chores_.start("baking " + key,
                  [&service, due = bakes] { return service.baker.replenish(due); });
  }
  if (!next_poll_.passed()) return;
  // Every node of a fleet asks the same database.
  next_poll_ = node_ != nullptr ? 1s : 0s;
  chores_.start("reading the catalog", [this] { return look_at_catalog(); });
  chores_.start("measuring tenants' disks",
                [&service] { return service.shortage.measure_tenants(); });
}

void Scheduler::retry_writes() {
  service::Service& service = *service_;
  if (service.disk_space.read().is_short()) return;
  for (const auto& [id, instance] : service.instances.all()) {
    if (!instance->brake.waits_for_disk()) continue;
    chores_.start("retrying a write of " + id.text,
                  [&service, waiting = id] { return service.shortage.retry_write(waiting); });
  }
}

void Scheduler::watch(const std::shared_ptr<service::Instance>& instance) {
  instance->sample_memory();
  if (!instance->image_is_arriving()) return;
  chores_.start(fmt::format("watching the image of {}", fmt::ptr(instance.get())), [instance] {
    instance->watch_image();
    return Result<void>();
  });
}

Result<void> Scheduler::look_at_catalog() {
  service::Service& service = *service_;
  const bool is_leader = node_ == nullptr || node_->leads();
  std::set<std::int64_t> leases = {service.node_role.lease};
  if (is_leader) leases.insert(0);
  for (const std::int64_t lease : leases) {
    const auto expired = catalog::list_sandboxes(
        service.database, {.expired_by = wall_clock_ms(), .limit = 64, .lease = lease});
    for (const catalog::SandboxRecord& record :
         expired.value_or(std::vector<catalog::SandboxRecord>())) {
      chores_.start("expiring " + record.id.text,
                    [&service, id = record.id] { return service.reaper.expire(id); });
    }
  }
  if (is_leader && next_upkeep_.passed()) look_after_store();
  if (service.node_role.draining) {
    service.pool.trim({});
    service.vms.standbys.drop_all();
    return {};
  }
  chores_.start("counting the pools", [this, &service]() -> Result<void> {
    for (const catalog::Template& built : TRY(service.pool_refill.trim())) {
      chores_.start(fmt::format("refilling the pool of {}/{}", built.tenant, built.name()),
                    [&service, built] { return service.pool_refill.refill(built); });
    }
    return {};
  });
  return {};
}

void Scheduler::look_after_node() {
  service::Service& service = *service_;
  node_->membership.lease->report(node_->current_load());
  for (const auto& [id, instance] : service.instances.all()) {
    if (instance->limits_are_known) continue;
    chores_.start("finding the limits of " + id.text,
                  [this, running = id] { return node_->note_limits(running); });
  }
  if (!next_poll_.passed()) return;
  chores_.start("looking after the watchdog", [&watchdog = *node_->watchdog] {
    return watchdog.keep_running().and_then([&] { return watchdog.tidy(); });
  });
  chores_.start("exchanging events",
                [this, &service] { return node_->exchange_events(service.events.has_waiters()); });
  if (!next_fleet_sweep_.load().passed()) return;
  chores_.start("sweeping", [this] { return sweep_for_fleet(); });
}

Result<void> Scheduler::sweep_for_fleet() {
  service::Service& service = *service_;
  if (node_->leads()) {
    TRY(node_->membership.database->forget_commits());
    TRY(sweep_patiently());
  } else {
    TRY(snapshots::sweep_layers(service.repository));
  }
  next_fleet_sweep_ = Deadline(service.config.gc_interval);
  return {};
}

void Scheduler::look_after_store() {
  service::Service& service = *service_;
  next_upkeep_ = 1s;
  chores_.start("expiring snapshots", [&service] { return service.upkeep.expire_snapshots(); });
  if (service.upkeep.scrub_is_due())
    chores_.start("scrubbing the store", [&service] { return service.upkeep.scrub(); });
  for (const catalog::Template& built :
       catalog::unhealthy_templates(service.database).value_or(std::vector<catalog::Template>())) {
    chores_.start(fmt::format("rebuilding template {}/{}", built.tenant, built.name()),
                  [&service, built] { return service.baker.heal(built); });
  }
}

Result<void> Scheduler::sweep_store() {
  service_->sweep_due = false;
  Result<void> swept = sweep_patiently();
  if (!swept) service_->sweep_due = true;
  return swept;
}

/// New captures wait behind a sweep, so it gives up soon. Each try waits longer, or long stores
/// that overlap would hold it off for ever.
Result<void> Scheduler::sweep_patiently() {
  const bool swept = TRY(snapshots::sweep(service_->repository, sweep_patience_));
  sweep_patience_ = swept ? Milliseconds(3s) : std::min<Milliseconds>(2 * sweep_patience_, 1min);
  if (!swept) return fail(Fault::busy, "the store is in use");
  return {};
}

}  // namespace unclone::daemon
