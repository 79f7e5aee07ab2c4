#include "sandbox/launch.h"

#include <fcntl.h>

#include "base/process/parallel.h"
#include "base/process/repeating.h"
#include "sandbox/disk_growth.h"
#include "sandbox/warm_up.h"
#include "vm/trust.h"
#include "vm/volumes.h"

namespace unclone::sandbox {
namespace {

/// `failures` counts the renewals of one restore that have failed.
Result<catalog::RenewalRecord> renew_and_tell(const config::Settings& settings, vm::Guest& guest,
                                              const LaunchRequest& request,
                                              const net::Egress& egress, int& failures) {
  guest.generation = std::max(guest.generation, request.generation);
  if (request.identical) {
    TRY(guest.explain(reset_connections(guest, settings.renewal_timeout)));
    return catalog::RenewalRecord{
        .time = wall_clock_ms(), .generation = guest.generation, .uncovered = guest.uncovered};
  }
  Result<catalog::RenewalRecord> renewal =
      renew(guest, request.scope, settings.renewal_timeout, egress);
  if (!renewal && renewal.error().fault == Fault::interrupted) return renewal;
  const catalog::RenewalRecord record =
      renewal ? *renewal : catalog::RenewalRecord{wall_clock_ms(),         0,
                                                  guest.generation,        {},
                                                  renewal.error().message, guest.uncovered};
  if (request.on_renewal) request.on_renewal(record);
  if (!renewal) ++failures;
  const bool is_tolerated = failures == 2 && settings.tolerate_failed_renewal && !request.unclaimed;
  return is_tolerated ? record : guest.explain(renewal);
}

bool restarts_processes(const snapshots::Snapshot& snapshot, const LaunchRequest& request) {
  return request.scope.processes && !request.identical &&
         snapshot.manifest.blueprint.on_clone.restarts_anything();
}

bool stays_frozen(const snapshots::Snapshot& snapshot, const LaunchRequest& request) {
  return request.unclaimed && !restarts_processes(snapshot, request);
}

/// The disk that it starts with must survive a power cut as well as what it flushes later.
Result<void> sync_disk(const config::Settings& settings, const vm::Guest& guest) {
  TRY(guest.disk->sync());
  for (const Path& path : {settings.vms_folder(), settings.home}) {
    TRY(TRY(Fd::open(path, O_RDONLY)).sync());
  }
  return {};
}

/// VM, renewal, network, clock, secrets. The workload is frozen from the first step to the last.
Result<Launched> launch_once(vm::Factory& vms, const snapshots::Snapshot& snapshot,
                             const LaunchRequest& request, int& failed_renewals) {
  const net::Egress egress =
      request.egress.value_or(vms.network.egress_or_default(snapshot.manifest.blueprint.egress));
  const bool grows = TRY(disk_is_to_grow(snapshot.disk, request.disk_size));
  Launched launched{TRY(
      vms.restore(snapshot, {.signal_vmgenid = request.signal_vmgenid && !request.identical,
                             .advance_clocks = vms.settings.advance_clocks && !request.identical,
                             .outlives_owner = request.outlives_owner,
                             .use_standbys = request.use_standbys,
                             .egress = egress,
                             .disk_size = request.disk_size,
                             .tenant = request.tenant}))};
  vm::Guest& guest = launched.guest;
  guest.secrets = request.secrets;
  if (request.oversight) guest.oversight = request.oversight;
  // First, as the renewal and its hooks may need them.
  TRY(guest.explain(vm::attach_volumes(guest, request.volumes)));
  TRY(in_parallel(request.outlives_owner ? 2 : 1, 2, [&](std::size_t job) -> Result<void> {
    if (job == 1) return sync_disk(vms.settings, guest);
    // The renewal and its hooks may need the room.
    if (grows) TRY(guest.explain(grow_file_system(guest, *request.disk_size)));
    launched.renewal = TRY(renew_and_tell(vms.settings, guest, request, egress, failed_renewals));
    return {};
  }));
  TRY(vm::set_egress(guest, egress));  // For an identical or a degraded guest.
  guest.start_up.mark("renewal");
  if (stays_frozen(snapshot, request)) return launched;
  if (const auto& authority = guest.oversight->authority) {
    TRY(guest.explain(vm::install_authority(guest, *authority)));
    TRY(vm::pass_trust_to_containers(guest, true));
  }
  if (request.before_claim) TRY(request.before_claim(launched));
  if (!request.identical) TRY(guest.explain(settle_clock(guest)));
  TRY(guest.explain(place_secrets(guest)));
  if (request.before_thaw) TRY(request.before_thaw());
  return launched;
}

}  // namespace

Result<Launched> launch(vm::Factory& vms, const snapshots::Snapshot& snapshot,
                        const LaunchRequest& request) {
  int failed_renewals = 0;
  Result<Launched> first = launch_once(vms, snapshot, request, failed_renewals);
  if (first || first.error().fault == Fault::interrupted || first.error().fault == Fault::invalid)
    return first;
  return launch_once(vms, snapshot, request, failed_renewals);
}

Result<void> let_run(vm::Guest& guest, const snapshots::Snapshot& snapshot,
                     const LaunchRequest& request) {
  if (stays_frozen(snapshot, request)) return {};
  TRY(guest.explain(thaw(guest, request.environment)));
  guest.start_up.mark("claim");
  const bool is_booted = !snapshot.boot_notice.empty();
  if (!is_booted && !restarts_processes(snapshot, request)) return {};
  // A VM pauses itself when the host's disk refuses a write, and nobody else watches this one yet.
  const std::jthread retrying = repeat(200ms, [&] {
    if (guest.vm->waits_for_disk()) best_effort(guest.vm->resume());
  });
  if (!is_booted) return guest.explain(restart_processes(guest));
  start_processes_after_boot(guest);
  return {};
}

Result<Launched> launch_and_run(vm::Factory& vms, const snapshots::Snapshot& snapshot,
                                const LaunchRequest& request) {
  Launched launched = TRY(launch(vms, snapshot, request));
  TRY(let_run(launched.guest, snapshot, request));
  return launched;
}

}  // namespace unclone::sandbox
