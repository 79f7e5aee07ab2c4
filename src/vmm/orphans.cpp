// VMs are found by the folder that they work in. No PID is ever recorded, so none can be stale, and
// there is no moment at which a VM exists that a successor could miss.
#include "base/file.h"
#include "base/text.h"
#include "vmm/firecracker/firecracker_vm.h"
#include "vmm/qemu/qemu_vm.h"
#include "vmm/vmm.h"

namespace unclone::vmm {
namespace {

/// A Firecracker that had not yet made its VM is taken for a QEMU, and fails to reconnect.
std::unique_ptr<Vm> vm_in(const Path& folder, jail::Cell cell) {
  if (firecracker::FirecrackerVm::works_in(folder)) {
    return std::make_unique<firecracker::FirecrackerVm>(folder, std::move(cell));
  }
  return std::make_unique<qemu::QemuVm>(folder, std::move(cell));
}

}  // namespace

std::vector<Orphan> find_orphans(const Path& parent) {
  std::error_code ignored;
  const Path real_parent = std::filesystem::canonical(parent, ignored);
  std::vector<Orphan> orphans;
  if (real_parent.empty()) return orphans;
  for (const std::string& name : list_folder("/proc").value_or(std::vector<std::string>())) {
    const std::optional<pid_t> pid = parse_number<pid_t>(name);
    if (!pid) continue;
    const Path folder = std::filesystem::read_symlink("/proc/" + name + "/cwd", ignored);
    if (folder.parent_path() != real_parent) continue;
    if (std::optional<jail::Cell> cell = CelledVm::find_cell(*pid, folder)) {
      orphans.push_back({folder, vm_in(folder, *std::move(cell))});
    }
  }
  return orphans;
}

}  // namespace unclone::vmm
