#include "vm/factory.h"

#include "base/io/file.h"
#include "image/kernel/initramfs.h"
#include "vm/boot_id.h"
#include "vm/files.h"
#include "vmm/compatibility.h"

namespace unclone::vm {

Factory::Factory(const config::Settings& host_settings, snapshots::LayerStore& layers,
                 Progress listener, std::unique_ptr<vmm::Vmm> substitute)
    : settings(host_settings),
      progress(std::move(listener)),
      has_substitute(substitute != nullptr),
      network(settings, !has_substitute),
      vmm(settings, progress, std::move(substitute)),
      layers_(&layers) {}

Result<vmm::Machine> Factory::machine_for(const catalog::Blueprint& blueprint) {
  const std::string ours = TRY(vmm.get())->compatibility();
  if (const auto difference = vmm::find_difference(blueprint.compatibility, ours)) {
    const auto remedy = vmm::settings_to_restore(blueprint.compatibility, ours);
    return fail(Fault::conflict, "{}{}", *difference,
                remedy ? fmt::format("; to use it, set {}, and restart the daemon", *remedy) : "");
  }
  vmm::Machine machine{.size = blueprint.size,
                       .confinement = settings.confinement,
                       .network_rate = settings.network.rate,
                       .nesting = vmm::particulars_of(blueprint.compatibility).empty()};
  for (const std::string& digest : blueprint.disks()) {
    machine.layers.push_back(TRY(layers_->get(digest)));
  }
  return machine;
}

Result<Guest> Factory::boot(catalog::Blueprint blueprint, WorkFolder folder,
                            const net::Egress& egress, std::string more_arguments) {
  const vmm::Vmm& backend = *TRY(vmm.get());
  blueprint.compatibility = backend.compatibility();
  blueprint.modules.clear();  // They were those of the kernel that it last booted.
  vmm::Machine machine = TRY(machine_for(blueprint));
  const image::Kernel kernel = TRY(image::get_kernel(cache, settings.kernel, progress));
  vmm::Boot files = TRY(image::prepare_boot(kernel, folder));
  files.more_arguments = std::move(more_arguments);
  if (!kernel.module_disk.empty()) {
    blueprint.modules = TRY(image::noted_digest(kernel.module_disk));
    machine.layers.push_back(kernel.module_disk);
    files.more_arguments += fmt::format(" {}=1", wire::kModuleDiskVariable);
  }
  std::unique_ptr<net::Link> link = TRY(network.plug_in(machine, egress));
  std::unique_ptr<vmm::Vm> vm = TRY(backend.boot(folder, machine, files));
  Guest guest = TRY(Guest::connect(std::move(folder), std::move(vm), std::move(blueprint)));
  guest.link = std::move(link);
  guest.disk = TRY(disk::Disk::open(guest.folder, settings.work_folder()));
  TRY(guest.explain(
      about("the guest did not boot", guest.channel->wait_for_agent(settings.boot_timeout))));
  guest.blueprint.kernel =
      printable(trim(TRY(get_bytes(guest, "/proc/sys/kernel/osrelease", 128))));
  guest.blueprint.boot_id_offset =
      TRY(blame_guest("cannot find the guest kernel's boot ID, which clones must not share",
                      find_boot_id(guest, backend)));
  return guest;
}

Result<Guest> Factory::restore(const snapshots::Snapshot& snapshot, const RestoreOptions& options) {
  const Laps laps;
  const catalog::Manifest& manifest = snapshot.manifest;
  vmm::Machine machine =
      TRY(about(fmt::format("snapshot {}", manifest.id), machine_for(manifest.blueprint)));
  machine.outlives_owner = options.outlives_owner;
  if (machine.confinement) machine.confinement->tenant = options.tenant;
  if (!options.confined) machine.confinement.reset();
  VmSlotPlan plan = TRY(VmSlotPlan::of(snapshot, std::move(machine), options.egress));
  plan.plain_disk = options.plain_disk || has_substitute;
  plan.disk_size = options.disk_size.value_or(plan.disk_size);
  // A standby has drawn a new generation ID, and would keep a streamed image mounted.
  if (!options.use_standbys || !options.signal_vmgenid || snapshot.memory->image.is_streamed())
    return load(TRY(new_slot(plan)), snapshot, options, laps);
  Guest guest = TRY(load_into_standby(plan, snapshot, options, laps));
  standbys.order(plan);
  return guest;
}

Result<VmSlot> Factory::new_slot(const VmSlotPlan& plan) {
  return VmSlot::make(settings, network, plan, TRY(plan.make_folder(settings)));
}

Result<VmSlot> Factory::start_standby(const VmSlotPlan& plan) {
  const std::shared_ptr<const snapshots::MemoryImage> memory = plan.memory.lock();
  if (!memory) return fail(Fault::not_found, "the image is no longer loaded");
  WorkFolder folder = TRY(plan.make_folder(settings));
  TRY(write_file(folder / kStandbyMark, ""));
  VmSlot slot = TRY(VmSlot::make(settings, network, plan, std::move(folder)));
  slot.vm = TRY(TRY(vmm.get())->start_ahead(slot.folder, slot.machine, memory->image));
  return slot;
}

Result<Guest> Factory::load(VmSlot slot, const snapshots::Snapshot& snapshot,
                            const RestoreOptions& options, Laps laps) {
  laps.mark("berth");
  TRY(slot.disk->fill(snapshot.disk));
  laps.mark("disk");
  const vmm::VerifiedImage& image = snapshot.memory->image;
  const vmm::Restore state{image, snapshot.patch, snapshot.devices, options.signal_vmgenid,
                           options.advance_clocks};
  const Result<void> loaded = [&]() -> Result<void> {
    if (slot.vm) return slot.vm->load(slot.machine, state);
    slot.vm = TRY(TRY(vmm.get())->restore(slot.folder, slot.machine, state));
    return {};
  }();
  if (const auto trouble = loaded ? std::nullopt : image.trouble()) {
    return fail(trouble->fault, "{}; {}", trouble->message, loaded.error().message);
  }
  TRY(loaded);
  const catalog::Manifest& manifest = snapshot.manifest;
  Guest guest = TRY(Guest::connect(std::move(slot.folder), std::move(slot.vm), manifest.blueprint));
  guest.link = std::move(slot.link);
  guest.disk = std::move(slot.disk);
  guest.run_on(snapshot.memory);
  // A patch that no later snapshot can share, such as a park's, would only be in memory twice.
  const bool shares_patch = !manifest.memory_deltas.empty();
  if (shares_patch) guest.patch = snapshot.patch;
  guest.written = shares_patch ? Extents() : snapshot.patch.held();
  guest.generation = manifest.generation;
  guest.uncovered = manifest.uncovered;
  guest.boot_notice = snapshot.boot_notice;
  laps.mark("vmm");
  guest.start_up = std::move(laps);
  return guest;
}

Result<Guest> Factory::load_into_standby(const VmSlotPlan& plan,
                                         const snapshots::Snapshot& snapshot,
                                         const RestoreOptions& options, const Laps& laps) {
  if (std::optional<VmSlot> standby = standbys.take(plan)) {
    Result<Guest> guest = load(*std::move(standby), snapshot, options, laps);
    if (guest || guest.error().fault == Fault::interrupted || guest.error().fault == Fault::timeout)
      return guest;
    // It may have died while it waited. Any other failure shows again below.
    progress(Tell::step, "cannot use a standby: " + guest.error().message);
  }
  return load(TRY(new_slot(plan)), snapshot, options, laps);
}

}  // namespace unclone::vm
