#include "sandbox/berth.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "sandbox/network.h"

namespace unclone::sandbox {

Result<BerthPlan> BerthPlan::of(const Snapshot& snapshot, vmm::Machine machine,
                                std::optional<net::Egress> egress) {
  BerthPlan plan{std::move(machine), std::move(egress), TRY(snapshot.disk.size()), snapshot.memory};
  for (const Path& layer : plan.machine.layers) {
    struct stat status{};
    if (::stat(layer.c_str(), &status) != 0) return fail_errno("look at {}", layer);
    plan.layer_files.push_back(status.st_ino);
  }
  return plan;
}

bool BerthPlan::operator==(const BerthPlan& other) const {
  // The rest of a machine comes from the host's settings. A link gets its rules when it is opened,
  // but one that needs no way out is not given any.
  const auto traits = [](const BerthPlan& plan) {
    const bool leads_out = plan.egress && plan.egress->leads_out();
    return std::tuple(plan.machine.size, plan.machine.layers, plan.layer_files,
                      plan.machine.outlives_owner, plan.machine.confinement.has_value(),
                      plan.egress.has_value(), leads_out, plan.disk_size, plan.memory.lock());
  };
  return traits(*this) == traits(other);
}

Result<WorkFolder> BerthPlan::make_folder(const Host& host) const {
  return machine.outlives_owner ? WorkFolder::create(host.settings.vms_folder())
                                : host.make_work_folder();
}

Result<Berth> Berth::make(Host& host, const BerthPlan& plan, WorkFolder folder) {
  Berth berth{std::move(folder), nullptr, plan.machine};
  if (plan.egress) berth.link = TRY(plug_in(host, berth.machine, *plan.egress));
  TRY(TRY(Fd::open(berth.folder / vmm::kDiskFile, O_WRONLY | O_CREAT)).resize(plan.disk_size));
  return berth;
}

}  // namespace unclone::sandbox
