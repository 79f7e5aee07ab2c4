#include "service/steps/launcher.h"

#include "base/process/environment.h"
#include "service/state/vault.h"

namespace unclone::service {

Result<Clone> Launcher::launch(const SandboxRecord& sandbox, const snapshots::Snapshot& snapshot,
                               std::shared_ptr<Charge> charge, sandbox::LaunchRequest request,
                               std::string_view purpose) const {
  const SnapshotId& origin = snapshot.manifest.id;
  request.outlives_owner = vms_outlive_us;
  request.tenant = sandbox.tenant;
  request.use_standbys = true;
  const Vault vault = TRY(Vault::open(store, sandbox));
  request.secrets = vault.current;
  request.volumes = TRY(mounts.open_all(sandbox));
  const bool is_booted = !snapshot.boot_notice.empty();
  if (is_booted) {
    request.environment =
        overlay(snapshot.manifest.blueprint.start_up.value_or(image::Recipe()).environment,
                vault.environment());
  }
  if (!request.unclaimed) {
    const CredentialCache::Terms terms = TRY(credential_cache.terms_for(sandbox, vault));
    request.egress = sandbox.details.egress;
    request.oversight = terms.oversight;
    request.environment = overlay(std::move(request.environment),
                                  variables_for(terms, snapshot.manifest.blueprint, vault));
  }
  // Its descendant slot may be another's soon, and the watchdog may not yet have seen this VM.
  request.before_thaw = [this, next = std::move(request.before_thaw)]() -> Result<void> {
    TRY(coordinator.check_lease());
    return next ? next() : Result<void>();
  };
  request.on_renewal = [&](const catalog::RenewalRecord& renewal) {
    events.tell_renewal(sandbox, origin, renewal);
  };
  const Clock::time_point start = Clock::now();
  Result<void> started;
  Result<sandbox::Launched> launched = [&]() -> Result<sandbox::Launched> {
    const DiskSpace::Claim claim = TRY(admission.admit_launch(sandbox, snapshot.disk));
    sandbox::Launched frozen = TRY(sandbox::launch(vms, snapshot, request));
    admission.disks.note(*frozen.guest.disk);
    started = sandbox::let_run(frozen.guest, snapshot, request);
    return frozen;
  }();

  std::string detail(purpose);
  if (request.identical) detail += ", identical: nothing was renewed";
  if (launched && !launched->renewal.failure.empty()) detail += ", degraded";
  if (launched && is_booted) detail += ", " + launched->guest.boot_notice;
  events.publish(
      Event{"restore", sandbox.tenant, sandbox.id, origin, true, detail, Clock::now() - start}
          .of(launched)
          .of(started));
  if (!launched) return Failure(std::move(launched).error());
  return Clone{
      sandbox.id,
      std::make_shared<Instance>(sandbox.tenant, std::move(launched->guest), std::move(charge)),
      launched->renewal, std::move(started)};
}

}  // namespace unclone::service
