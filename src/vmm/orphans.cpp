// VMs are found by the folder that they work in. No PID is ever recorded, so none can be stale, and
// there is no moment at which a VM exists that a successor could miss.
#include "base/file.h"
#include "base/text.h"
#include "vmm/qemu/qemu_vm.h"
#include "vmm/vmm.h"

namespace unclone::vmm {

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
    if (auto vm = qemu::QemuVm::adopt(*pid, folder)) orphans.push_back({folder, std::move(vm)});
  }
  return orphans;
}

}  // namespace unclone::vmm
