#include "sandbox/restore.h"

#include <fcntl.h>

namespace unclone::sandbox {
namespace {

Result<Restored> restore_once(Host& host, const Snapshot& snapshot, const RestoreOptions& options) {
  const Milliseconds timeout = host.settings.renewal_timeout;
  Guest guest = TRY(revive(host, snapshot, options.signal_vmgenid));
  RenewalReport renewal = TRY(guest.explain(renew(guest, options.new_identity, timeout)));
  TRY(guest.explain(claim(guest, options.environment, timeout)));
  return Restored{std::move(guest), std::move(renewal)};
}

}  // namespace

Result<Restored> restore(Host& host, const Snapshot& snapshot, const RestoreOptions& options) {
  Result<Restored> first = restore_once(host, snapshot, options);
  if (first || first.error().fault == Fault::interrupted) return first;
  return restore_once(host, snapshot, options);
}

Result<Guest> revive(Host& host, const Snapshot& snapshot, bool signal_vmgenid) {
  const catalog::Manifest& manifest = snapshot.manifest;
  const vmm::Machine machine =
      TRY(about(fmt::format("snapshot {}", manifest.id), host.machine_for(manifest.blueprint)));
  WorkFolder folder = TRY(host.make_work_folder());
  TRY(copy_sparse(snapshot.disk, TRY(Fd::open(folder / vmm::kDiskFile, O_WRONLY | O_CREAT))));
  std::unique_ptr<vmm::Vm> vm = TRY(host.vmm->restore(
      folder, machine, {snapshot.memory->image, snapshot.patch, snapshot.devices, signal_vmgenid}));
  Guest guest = TRY(Guest::connect(std::move(folder), std::move(vm), manifest.blueprint));
  guest.memory = snapshot.memory;
  guest.generation = manifest.generation;
  return guest;
}

}  // namespace unclone::sandbox
