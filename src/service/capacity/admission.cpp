#include "service/capacity/admission.h"

#include "base/process/host_memory.h"

namespace unclone::service {

Result<void> Admission::make_room(const SandboxRecord& sandbox, std::uint64_t wanted) const {
  Result<void> outcome = ledger.check_room(wanted);
  if (outcome) return outcome;
  std::uint64_t spare = standbys.memory();
  for (const auto& instance : pool.instances()) spare += ledger.with_margin(instance->measure());
  if (ledger.check_room(wanted, spare)) {
    standbys.drop_all();
    count_shared_memory();
    outcome = ledger.check_room(wanted);
    while (!outcome && pool.give_way()) outcome = ledger.check_room(wanted);
  }
  if (!outcome) events.publish(Event{"admission", sandbox.tenant, sandbox.id}.of(outcome));
  return outcome;
}

Result<std::shared_ptr<Charge>> Admission::admit(const SandboxRecord& sandbox) const {
  if (node_role.draining)
    return fail(Fault::unavailable, "this node is draining, and knows no other that could do it");
  TRY(admit_disk(sandbox, 0));
  TRY(make_room(sandbox, sandbox.details.size.memory));
  return ledger.admit(sandbox.details.size.memory);
}

Result<DiskSpace::Claim> Admission::admit_disk(const SandboxRecord& sandbox,
                                               std::uint64_t wanted) const {
  Result<DiskSpace::Claim> claim = disk_space.admit(wanted);
  if (!claim) events.publish(Event{"admission", sandbox.tenant, sandbox.id}.of(claim));
  return claim;
}

Result<DiskSpace::Claim> Admission::admit_launch(const SandboxRecord& sandbox,
                                                 const delta::Stack& disk) const {
  const auto has_name = [](const auto& delta) { return delta->path != nullptr; };
  const bool is_linked = disks.is_expected() && std::ranges::all_of(disk.deltas, has_name);
  return admit_disk(sandbox, is_linked ? 0 : disk.data_size());
}

void Admission::count_shared_memory() const {
  ledger.set_shared(storage.resident_images() + storage.deltas.resident() + standbys.memory());
}

bool Admission::under_pressure() const {
  count_shared_memory();
  if (ledger.totals().measured > config.memory_limit / 100 * config.high_watermark) return true;
  const Result<HostMemory> memory = read_host_memory();
  return memory && memory->available < std::min(memory->total / 20, 2 * kGiB);
}

}  // namespace unclone::service
