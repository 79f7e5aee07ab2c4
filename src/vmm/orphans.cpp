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

Path working_folder(pid_t pid) {
  std::error_code ignored;
  return std::filesystem::read_symlink(fmt::format("/proc/{}/cwd", pid), ignored);
}

}  // namespace

bool Worker::is_still_there() const {
  return working_folder(pid) == folder;
}

std::vector<Worker> find_workers(const Path& parent) {
  std::error_code ignored;
  const Path real_parent = std::filesystem::canonical(parent, ignored);
  std::vector<Worker> workers;
  if (real_parent.empty()) return workers;
  for (const std::string& name : list_folder("/proc").value_or(std::vector<std::string>())) {
    const std::optional<pid_t> pid = parse_number<pid_t>(name);
    if (!pid) continue;
    Path folder = working_folder(*pid);
    if (folder.parent_path() == real_parent) workers.push_back({*pid, std::move(folder)});
  }
  return workers;
}

std::vector<Orphan> find_orphans(const Path& parent) {
  std::vector<Orphan> orphans;
  for (const auto& [pid, folder] : find_workers(parent)) {
    if (std::optional<jail::Cell> cell = CelledVm::find_cell(pid, folder)) {
      orphans.push_back({folder, vm_in(folder, *std::move(cell))});
    }
  }
  return orphans;
}

}  // namespace unclone::vmm
