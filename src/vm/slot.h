// All that a restore needs from the host before it has a snapshot: a folder, a network and a disk.
#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>

#include "net/link.h"
#include "vm/network.h"
#include "vmm/vmm.h"

namespace unclone::vm {

/// Restores with equal plans can use each other's slots.
struct VmSlotPlan {
  static Result<VmSlotPlan> of(const snapshots::Snapshot& snapshot, vmm::Machine machine,
                               std::optional<net::Egress> egress);
  bool operator==(const VmSlotPlan& other) const;

  Result<WorkFolder> make_folder(const config::Settings& settings) const;

  /// Not yet plugged in.
  vmm::Machine machine;
  /// The rules that its network is prepared for. Without them its network device is unplugged.
  std::optional<net::Egress> egress;
  std::uint64_t disk_size = 0;
  /// Weak, as a plan must not keep an image in memory.
  std::weak_ptr<const snapshots::MemoryImage> memory;
  /// A damaged layer is replaced under its name, and a VMM that has it open would keep the damage.
  std::vector<ino_t> layer_files;
  bool plain_disk = false;
};

struct VmSlot {
  /// Its link is closed and its disk is empty.
  static Result<VmSlot> make(const config::Settings& settings, Network& network,
                             const VmSlotPlan& plan, WorkFolder folder);

  WorkFolder folder;
  std::unique_ptr<disk::Disk> disk;
  std::unique_ptr<net::Link> link;
  vmm::Machine machine;
  /// Null unless its VMM was started ahead.
  std::unique_ptr<vmm::Vm> vm;
};

}  // namespace unclone::vm
