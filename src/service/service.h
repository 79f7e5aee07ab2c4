// What the daemon's operations work on. Each operation is a function in a file of its own.
//
// The catalog is the truth, and every operation orders its steps so that a crash between any two
// leaves either nothing acknowledged or nothing lost. recovery.h makes the host agree with it
// again.
#pragma once

#include <semaphore>
#include <thread>

#include "sandbox/host.h"
#include "service/arrears.h"
#include "service/config.h"
#include "service/disk_space.h"
#include "service/due_bakes.h"
#include "service/events.h"
#include "service/first_bakes.h"
#include "service/fleet/node_role.h"
#include "service/leftovers.h"
#include "service/loaded_snapshots.h"
#include "service/pool.h"
#include "service/restore_gate.h"
#include "service/roster.h"

namespace unclone::service {

struct Service {
  Service(Config settings, std::unique_ptr<sandbox::Host> opened, Events::Listener log)
      : config(std::move(settings)), host(std::move(opened)), events(metrics, std::move(log)) {}

  catalog::Database& database() const { return *host->database; }
  /// What the records of this daemon's sandboxes have.
  std::int64_t lease() const { return node ? host->fleet->lease->fence() : 0; }

  const Config config;
  const std::unique_ptr<sandbox::Host> host;
  /// Null on a single host.
  std::unique_ptr<NodeRole> node;
  /// False only for the benchmark, whose VMs must not survive it.
  bool vms_outlive_us = true;

  Metrics metrics;
  Events events;
  Admission admission{config.memory_limit, config.growth_margin};
  DiskSpace disk{{config.host.home, config.host.vms_folder()}, config.disk_reserve};
  LoadedSnapshots loaded{host->shelf};
  Turns turns;
  Roster roster;
  Leftovers leftovers;
  std::mutex storing_lost_disks;
  Arrears arrears;
  Pool pool;
  DueBakes due_bakes;

  RestoreGate gate{std::max(2U, std::thread::hardware_concurrency())};
  /// For boots on sandboxes' disks, of which a power cut brings many at once.
  std::counting_semaphore<> boots{static_cast<std::ptrdiff_t>(gate.width())};
  /// Set when the catalog has let go of something stored.
  std::atomic<bool> sweep_due = true;
  /// Last, as its threads use all the rest.
  FirstBakes first_bakes;
};

}  // namespace unclone::service
