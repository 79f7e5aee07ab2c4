#include "sandbox/restore.h"

#include <fcntl.h>

#include "base/parallel.h"
#include "sandbox/network.h"
#include "sandbox/warm_up.h"

namespace unclone::sandbox {
namespace {

/// `failures` counts the renewals of one restore that have failed.
Result<catalog::RenewalRecord> renew_and_tell(const Host& host, Guest& guest,
                                              const RestoreOptions& options,
                                              const net::Egress& egress, int& failures) {
  guest.generation = std::max(guest.generation, options.generation);
  if (options.identical) {
    TRY(guest.explain(reset_connections(guest, host.settings.renewal_timeout)));
    return catalog::RenewalRecord{
        .time = wall_clock_ms(), .generation = guest.generation, .uncovered = guest.uncovered};
  }
  Result<catalog::RenewalRecord> renewal =
      renew(guest, options.novelty, host.settings.renewal_timeout, egress);
  if (!renewal && renewal.error().fault == Fault::interrupted) return renewal;
  const catalog::RenewalRecord record =
      renewal ? *renewal : catalog::RenewalRecord{wall_clock_ms(),         0,
                                                  guest.generation,        {},
                                                  renewal.error().message, guest.uncovered};
  if (options.on_renewal) options.on_renewal(record);
  if (!renewal) ++failures;
  const bool is_tolerated =
      failures == 2 && host.settings.tolerate_failed_renewal && !options.unclaimed;
  return is_tolerated ? record : guest.explain(renewal);
}

bool restarts_processes(const Snapshot& snapshot, const RestoreOptions& options) {
  return options.novelty.processes && !options.identical &&
         snapshot.manifest.blueprint.on_clone.restarts_anything();
}

bool stays_frozen(const Snapshot& snapshot, const RestoreOptions& options) {
  return options.unclaimed && !restarts_processes(snapshot, options);
}

/// The disk that it starts with must survive a power cut as well as what it flushes later.
Result<void> sync_disk(const Host& host, const Guest& guest) {
  for (const Path& path : {guest.folder / vmm::kDiskFile, guest.folder.path(),
                           host.settings.vms_folder(), host.settings.home}) {
    TRY(TRY(Fd::open(path, O_RDONLY)).sync());
  }
  return {};
}

Result<Restored> launch_once(Host& host, const Snapshot& snapshot, const RestoreOptions& options,
                             int& failed_renewals) {
  const net::Egress egress =
      options.egress.value_or(egress_or_default(host, snapshot.manifest.blueprint.egress));
  Restored restored{
      TRY(revive(host, snapshot,
                 {.signal_vmgenid = options.signal_vmgenid && !options.identical,
                  .advance_clocks = host.settings.advance_clocks && !options.identical,
                  .outlives_owner = options.outlives_owner,
                  .use_standbys = options.use_standbys,
                  .egress = egress}))};
  Guest& guest = restored.guest;
  guest.secrets = options.secrets;
  TRY(in_parallel(options.outlives_owner ? 2 : 1, 2, [&](std::size_t job) -> Result<void> {
    if (job == 1) return sync_disk(host, guest);
    restored.renewal = TRY(renew_and_tell(host, guest, options, egress, failed_renewals));
    return {};
  }));
  TRY(set_egress(guest, egress));  // For an identical or a degraded guest.
  guest.start_up.mark("renewal");
  if (stays_frozen(snapshot, options)) return restored;
  if (options.before_claim) TRY(options.before_claim(restored));
  if (!options.identical) TRY(guest.explain(settle_clock(guest)));
  TRY(guest.explain(place_secrets(guest)));
  // Its place may be another's soon, and the warden may not yet have seen this VM.
  TRY(host.check_lease());
  if (options.before_thaw) TRY(options.before_thaw());
  return restored;
}

Result<BerthPlan> plan_berth(Host& host, const Snapshot& snapshot, const Revival& revival) {
  const catalog::Manifest& manifest = snapshot.manifest;
  vmm::Machine machine =
      TRY(about(fmt::format("snapshot {}", manifest.id), host.machine_for(manifest.blueprint)));
  machine.outlives_owner = revival.outlives_owner;
  if (!revival.confined) machine.confinement.reset();
  return BerthPlan::of(snapshot, std::move(machine), revival.egress);
}

Result<void> load_vm(Host& host, Berth& berth, const vmm::Restore& state) {
  if (berth.vm) return berth.vm->load(berth.machine, state);
  berth.vm = TRY(TRY(host.vmm.get())->restore(berth.folder, berth.machine, state));
  return {};
}

Result<Guest> occupy(Host& host, Berth berth, const Snapshot& snapshot, const Revival& revival,
                     Laps laps) {
  laps.mark("berth");
  TRY(copy_sparse(snapshot.disk, TRY(Fd::open(berth.folder / vmm::kDiskFile, O_WRONLY))));
  laps.mark("disk");
  const vmm::VerifiedImage& image = snapshot.memory->image;
  const Result<void> loaded = load_vm(
      host, berth,
      {image, snapshot.patch, snapshot.devices, revival.signal_vmgenid, revival.advance_clocks});
  if (const auto trouble = loaded ? std::nullopt : image.trouble()) {
    return fail(trouble->fault, "{}; {}", trouble->message, loaded.error().message);
  }
  TRY(loaded);
  const catalog::Manifest& manifest = snapshot.manifest;
  Guest guest =
      TRY(Guest::connect(std::move(berth.folder), std::move(berth.vm), manifest.blueprint));
  guest.link = std::move(berth.link);
  guest.memory = snapshot.memory;
  guest.generation = manifest.generation;
  guest.uncovered = manifest.uncovered;
  guest.boot_notice = snapshot.boot_notice;
  laps.mark("vmm");
  guest.start_up = std::move(laps);
  return guest;
}

Result<Guest> occupy_new(Host& host, const BerthPlan& plan, const Snapshot& snapshot,
                         const Revival& revival, Laps laps) {
  Berth berth = TRY(Berth::make(host, plan, TRY(plan.make_folder(host))));
  return occupy(host, std::move(berth), snapshot, revival, std::move(laps));
}

Result<Guest> occupy_standby(Host& host, const BerthPlan& plan, const Snapshot& snapshot,
                             const Revival& revival, const Laps& laps) {
  if (std::optional<Berth> standby = host.standbys.take(plan)) {
    Result<Guest> guest = occupy(host, *std::move(standby), snapshot, revival, laps);
    if (guest || guest.error().fault == Fault::interrupted || guest.error().fault == Fault::timeout)
      return guest;
    // It may have died while it waited. Any other failure shows again below.
    host.progress(Tell::step, "cannot use a standby: " + guest.error().message);
  }
  return occupy_new(host, plan, snapshot, revival, laps);
}

}  // namespace

Result<Restored> launch(Host& host, const Snapshot& snapshot, const RestoreOptions& options) {
  int failed_renewals = 0;
  Result<Restored> first = launch_once(host, snapshot, options, failed_renewals);
  if (first || first.error().fault == Fault::interrupted || first.error().fault == Fault::invalid)
    return first;
  return launch_once(host, snapshot, options, failed_renewals);
}

Result<void> let_run(Guest& guest, const Snapshot& snapshot, const RestoreOptions& options) {
  if (stays_frozen(snapshot, options)) return {};
  TRY(guest.explain(thaw(guest, options.environment)));
  guest.start_up.mark("claim");
  if (!snapshot.boot_notice.empty()) {
    start_processes_after_boot(guest);
  } else if (restarts_processes(snapshot, options)) {
    TRY(guest.explain(restart_processes(guest)));
  }
  return {};
}

Result<Restored> restore(Host& host, const Snapshot& snapshot, const RestoreOptions& options) {
  Restored restored = TRY(launch(host, snapshot, options));
  TRY(let_run(restored.guest, snapshot, options));
  return restored;
}

Result<Guest> revive(Host& host, const Snapshot& snapshot, const Revival& revival) {
  const Laps laps;
  const BerthPlan plan = TRY(plan_berth(host, snapshot, revival));
  // A standby has drawn a new generation ID, and would keep a streamed image mounted.
  if (!revival.use_standbys || !revival.signal_vmgenid || snapshot.memory->image.is_streamed())
    return occupy_new(host, plan, snapshot, revival, laps);
  Guest guest = TRY(occupy_standby(host, plan, snapshot, revival, laps));
  host.standbys.order(host, plan);
  return guest;
}

}  // namespace unclone::sandbox
