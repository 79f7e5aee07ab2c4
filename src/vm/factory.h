// Starts the VMs of one host, from a kernel or from a snapshot. It renews nothing.
#pragma once

#include "snapshots/layers.h"
#include "vm/chosen_vmm.h"
#include "vm/slot.h"
#include "vm/standbys.h"

namespace unclone::vm {

struct RestoreOptions {
  bool signal_vmgenid = true;
  bool advance_clocks = false;
  bool outlives_owner = false;
  bool use_standbys = false;
  /// False only for the benchmark's baseline.
  bool confined = true;
  /// The rules that its network is made for. Without them its network device is unplugged.
  std::optional<net::Egress> egress;
  /// For a disk that is larger than the snapshot's. The guest does not know of that yet.
  std::optional<std::uint64_t> disk_size;
  /// True only for the benchmark's comparison of disks.
  bool plain_disk = false;
  /// Whose share of the cores it runs on.
  std::string tenant;
};

/// Any thread may use it.
class Factory {
 public:
  /// A `substitute` stands in for the host's VMM, and its guests get no network, and plain disks.
  Factory(const config::Settings& host_settings, snapshots::LayerStore& layers, Progress listener,
          std::unique_ptr<vmm::Vmm> substitute = nullptr);

  /// The machine of a blueprint, with its layers verified.
  Result<vmm::Machine> machine_for(const catalog::Blueprint& blueprint);
  /// Returns once its agent answers. `folder` has its disk.
  Result<Guest> boot(catalog::Blueprint blueprint, WorkFolder folder, const net::Egress& egress,
                     std::string more_arguments = {});
  /// The VM exactly as it was captured: a clone in every respect. Apart from sandbox::launch, only
  /// the controls of the audit and the benchmark call this.
  Result<Guest> restore(const snapshots::Snapshot& snapshot, const RestoreOptions& options);

  const config::Settings& settings;
  const Progress progress;
  const image::Cache cache{settings.cache, settings.confinement};
  const bool has_substitute;
  Network network;
  ChosenVmm vmm;

 private:
  Result<VmSlot> new_slot(const VmSlotPlan& plan);
  Result<VmSlot> start_standby(const VmSlotPlan& plan);
  Result<Guest> load(VmSlot slot, const snapshots::Snapshot& snapshot,
                     const RestoreOptions& options, Laps laps);
  Result<Guest> load_into_standby(const VmSlotPlan& plan, const snapshots::Snapshot& snapshot,
                                  const RestoreOptions& options, const Laps& laps);

  snapshots::LayerStore* layers_;

 public:
  /// Last, as its threads use the rest.
  Standbys standbys{settings.standby_vmms, std::bind_front(&Factory::start_standby, this),
                    progress};
};

}  // namespace unclone::vm
