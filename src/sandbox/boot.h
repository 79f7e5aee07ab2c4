// Starting a guest from nothing: for a build, for a bake, or for a disk that has lost its memory.
#pragma once

#include "catalog/snapshots.h"
#include "catalog/templates.h"
#include "snapshots/repository.h"
#include "vm/factory.h"

namespace unclone::sandbox {

/// For a build. Boots on the template's layers and gives the guest an identity. Its writable disk
/// is a copy of `disk`, or else empty. The layers `beside` are its next disks, and not mounted.
Result<vm::Guest> boot(vm::Factory& vms, const catalog::TemplateContent& content,
                       const Path& disk = {}, std::span<const std::string> beside = {});

/// Makes a layer of the disk with the modules of this host's kernel, which sweeps spare until the
/// catalog has had time to name it. It must come before a boot whose guest is to be restored.
Result<void> keep_module_disk(snapshots::Repository& repository, const vm::Factory& vms);

/// For a bake. Boots, starts the template's processes, and waits until it is ready.
Result<vm::Guest> boot_warm(vm::Factory& vms, const catalog::TemplateContent& content,
                            const store::Store& store);

/// Boots this host's kernel on a stored snapshot's disk, and captures it before any process has
/// started. The result stands in for that snapshot in a restore, which starts the processes.
/// The disk grows to `disk_size` first, whichever release made it.
Result<snapshots::Snapshot> boot_on_disk_of(snapshots::Repository& repository, vm::Factory& vms,
                                            const catalog::SnapshotRecord& record,
                                            std::optional<std::uint64_t> disk_size);

}  // namespace unclone::sandbox
