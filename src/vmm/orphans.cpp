// VMs are found by the folder that they work in, so there is no moment at which one exists that a
// successor could miss. One that hides that folder is found by the note in it.
#include <algorithm>

#include "base/io/file.h"
#include "base/text/text.h"
#include "jail/whereabouts.h"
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

bool Worker::is_still_there() const {
  return jail::working_folder(pid) == folder || jail::noted_process(folder) == pid;
}

std::vector<Worker> find_workers(const Path& parent) {
  std::error_code ignored;
  const Path real_parent = std::filesystem::canonical(parent, ignored);
  std::vector<Worker> workers;
  if (real_parent.empty()) return workers;
  for (const std::string& name : list_folder("/proc").value_or(std::vector<std::string>())) {
    const std::optional<pid_t> pid = parse_number<pid_t>(name);
    if (!pid) continue;
    Path folder = jail::working_folder(*pid);
    if (folder.parent_path() == real_parent) workers.push_back({*pid, std::move(folder)});
  }
  for (const std::string& name : list_folder(real_parent).value_or(std::vector<std::string>())) {
    const std::optional<pid_t> pid = jail::noted_process(real_parent / name);
    if (pid && std::ranges::count(workers, *pid, &Worker::pid) == 0)
      workers.push_back({*pid, real_parent / name});
  }
  return workers;
}

std::vector<Orphan> find_orphans(const Path& parent) {
  std::vector<Orphan> orphans;
  for (const auto& [pid, folder] : find_workers(parent)) {
    std::optional<jail::Cell> cell = CelledVm::find_cell(pid, folder);
    // One that hides has been taken over, and is killed as its cell is dropped.
    if (cell && jail::working_folder(pid) == folder) {
      orphans.push_back({folder, vm_in(folder, *std::move(cell))});
    }
  }
  return orphans;
}

}  // namespace unclone::vmm
