#include "sandbox/capture.h"

#include <fcntl.h>

#include "base/wait.h"
#include "sandbox/coverage.h"
#include "sandbox/renewal.h"
#include "vmm/compatibility.h"
#include "vmm/processor.h"

namespace unclone::sandbox {
namespace {

Result<Snapshot> pause_and_read(const Guest& guest) {
  Snapshot snapshot;
  snapshot.manifest = {SnapshotId::random(), guest.blueprint,
                       guest.memory ? guest.memory->id : MemoryId(), guest.generation,
                       guest.uncovered};
  snapshot.memory = guest.memory;
  snapshot.devices = TRY(guest.vm->save_devices());
  snapshot.patch = TRY(guest.vm->changed_pages());
  snapshot.disk = TRY(guest.folder.make_nameless_file());
  TRY(copy_sparse(TRY(Fd::open(guest.folder / vmm::kDiskFile, O_RDONLY)), snapshot.disk));
  return snapshot;
}

Result<Snapshot> quiesce_and_read(Host& host, Guest& guest, Workload workload) {
  const Milliseconds timeout = host.settings.freeze_timeout;
  const wire::Quiesce quiesce{workload == Workload::frozen,
                              static_cast<std::uint32_t>(timeout.count()), guest.has_had_secrets};
  if (quiesce.thorough) guest.channel->overwrite_buffers();
  // The hooks, the freeze, and the agent's look at each process.
  guest.uncovered = tidy_report(TRY(guest.call(quiesce, 3 * timeout)).uncovered);
  // Other stacks pause at any moment, so the workload is on the CPU, not the agent that just
  // answered.
  if (workload == Workload::running) TRY(back_off(100ms));
  const Clock::time_point start = Clock::now();
  Result<Snapshot> snapshot = pause_and_read(guest);
  TRY(guest.vm->resume());
  if (!snapshot) return snapshot;
  snapshot->pause = Clock::now() - start;
  // A VM that was adopted may run on another VMM than this host now starts.
  const vmm::Vmm& backend = *TRY(host.vmm.get());
  std::string& needs = snapshot->manifest.blueprint.compatibility;
  needs = vmm::after_running_on(needs, backend.compatibility());
  const bool is_foreign = vmm::find_difference(needs, backend.compatibility()).has_value();
  snapshot->manifest.vmm = is_foreign ? std::string(vmm::kind_of(needs)) : backend.describe();
  snapshot->manifest.processor = vmm::host_processor();
  if (!snapshot->memory) TRY(flatten(*snapshot));
  return snapshot;
}

}  // namespace

Result<Snapshot> capture(Host& host, Guest& guest, Workload workload) {
  Result<Snapshot> snapshot = quiesce_and_read(host, guest, workload);
  if (!snapshot) abandon_capture(guest);
  return guest.explain(about("the capture failed", std::move(snapshot)));
}

Result<catalog::RenewalRecord> carry_on(const Host& host, Guest& guest) {
  const auto steps = [&]() -> Result<catalog::RenewalRecord> {
    catalog::RenewalRecord renewal =
        TRY(renew(guest, Novelty::parent(), host.settings.renewal_timeout));
    TRY(claim(guest, {}));
    return renewal;
  };
  Result<catalog::RenewalRecord> renewal = steps();
  if (!renewal) abandon_capture(guest);
  return guest.explain(std::move(renewal));
}

void abandon_capture(const Guest& guest) {
  best_effort(guest.vm->resume());
  if (!guest.secrets.empty())
    guest.channel->post(wire::PlaceSecrets{guest.secrets}, best_effort<wire::Done>);
  guest.channel->post(wire::Claim{wall_clock_now()}, best_effort<wire::Done>);
  guest.channel->release();
}

}  // namespace unclone::sandbox
