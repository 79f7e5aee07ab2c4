#include "service/recovery.h"

#include "sandbox/sweep.h"
#include "service/adoption.h"
#include "service/ending.h"

namespace unclone::service {
namespace {

/// Those whose disks may be here, and are not stored. After a reboot a node has a new lease, and
/// its sandboxes are still its old one's.
Result<std::vector<SandboxRecord>> sandboxes_with_folders(Service& service) {
  std::vector<SandboxRecord> all =
      TRY(catalog::list_sandboxes(service.database(), {.state = State::running}));
  for (SandboxRecord& lost :
       TRY(catalog::list_sandboxes(service.database(), {.state = State::lost}))) {
    if (lost.parked_in.text.empty()) all.push_back(std::move(lost));
  }
  return all;
}

}  // namespace

Result<void> recover(Service& service, const std::function<void()>& strays_are_gone) {
  catalog::Database& database = service.database();
  const Path vms = service.host->settings.vms_folder();
  const std::vector<SandboxRecord> sandboxes = TRY(sandboxes_with_folders(service));
  const std::vector<SandboxRecord> starting =
      TRY(catalog::list_sandboxes(database, {.state = State::starting, .lease = service.lease()}));

  // Nothing may fail from here on: returning would kill the VMs and remove the disks.
  std::map<std::string, std::unique_ptr<vmm::Vm>> orphans;
  for (vmm::Orphan& orphan : vmm::find_orphans(vms))
    orphans[orphan.folder.filename()] = std::move(orphan.vm);
  std::vector<const SandboxRecord*> bereaved;
  for (const SandboxRecord& record : sandboxes) {
    const std::string& name = record.details.folder;
    const bool runs_here = record.state == State::running && record.lease == service.lease();
    std::unique_ptr<vmm::Vm> vm = runs_here ? std::move(orphans[name]) : nullptr;
    if (runs_here && !vm) bereaved.push_back(&record);
    if (!is_hex(name, 16)) continue;
    Result<WorkFolder> folder = WorkFolder::adopt(vms / name);
    if (!folder) continue;
    auto charge = vm ? service.admission.charge(record.details.size.memory) : nullptr;
    if (vm) charge->measured = vm->private_memory().value_or(0);
    service.leftovers.add(record.id, {*std::move(folder), std::move(vm), std::move(charge)});
  }
  orphans.clear();
  strays_are_gone();

  for (const SandboxRecord& record : starting) discard_unborn(service, record.id);
  for (const SandboxRecord* record : bereaved) {
    best_effort(catalog::insist(
        [&] { return note_vm_gone(service, *record, "its VM ended while no daemon ran"); }));
  }
  if (service.node)
    best_effort(
        catalog::insist([&] { return catalog::let_go_of_sandboxes(database, service.lease()); }));
  best_effort(sandbox::sweep_folders(*service.host));
  return {};
}

}  // namespace unclone::service
