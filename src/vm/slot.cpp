#include "vm/slot.h"

#include <sys/stat.h>

namespace unclone::vm {

Result<VmSlotPlan> VmSlotPlan::of(const snapshots::Snapshot& snapshot, vmm::Machine machine,
                                  std::optional<net::Egress> egress) {
  VmSlotPlan plan{std::move(machine), std::move(egress), snapshot.disk.size(), snapshot.memory};
  for (const Path& layer : plan.machine.layers) {
    struct stat status{};
    if (::stat(layer.c_str(), &status) != 0) return fail_errno("look at {}", layer);
    plan.layer_files.push_back(status.st_ino);
  }
  return plan;
}

bool VmSlotPlan::operator==(const VmSlotPlan& other) const {
  // The rest of a machine comes from the host's settings. A link gets its rules when it is opened,
  // but one that needs no way out is not given any.
  const auto traits = [](const VmSlotPlan& plan) {
    const bool leads_out = plan.egress && plan.egress->leads_out();
    const auto& confinement = plan.machine.confinement;
    const auto tenant = confinement ? std::optional(confinement->tenant) : std::nullopt;
    return std::tuple(plan.machine.size, plan.machine.layers, plan.layer_files,
                      plan.machine.outlives_owner, tenant, plan.egress.has_value(), leads_out,
                      plan.disk_size, plan.plain_disk, plan.memory.lock());
  };
  return traits(*this) == traits(other);
}

Result<WorkFolder> VmSlotPlan::make_folder(const config::Settings& settings) const {
  return machine.outlives_owner ? WorkFolder::create(settings.vms_folder())
                                : settings.make_work_folder();
}

Result<VmSlot> VmSlot::make(const config::Settings& settings, Network& network,
                            const VmSlotPlan& plan, WorkFolder folder) {
  VmSlot slot{std::move(folder), nullptr, nullptr, plan.machine};
  if (plan.egress) slot.link = TRY(network.plug_in(slot.machine, *plan.egress));
  slot.disk = TRY(disk::Disk::create(slot.folder, {.size = plan.disk_size,
                                                   .work = settings.work_folder(),
                                                   .lasts = plan.machine.outlives_owner,
                                                   .cache = plan.machine.size.memory,
                                                   .confinement = plan.machine.confinement,
                                                   .plain = plan.plain_disk}));
  slot.machine.writable_disk = slot.disk.get();
  return slot;
}

}  // namespace unclone::vm
