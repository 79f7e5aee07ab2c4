#include "sandbox/boot.h"

#include <fcntl.h>

#include "base/io/sparse.h"
#include "base/text/text.h"
#include "catalog/cached_layers.h"
#include "image/disk.h"
#include "image/kernel.h"
#include "sandbox/capture.h"
#include "sandbox/disk_growth.h"
#include "sandbox/renewal.h"
#include "sandbox/template_keys.h"
#include "sandbox/warm_up.h"
#include "scan/variables.h"
#include "vm/trust.h"
#include "wire/disk.h"
#include "wire/image.h"

namespace unclone::sandbox {
namespace {

/// Of the container images in a template.
constexpr Milliseconds kLongestCopy = 1h;

catalog::OnClone on_clone_of(const image::Recipe& recipe) {
  catalog::OnClone on_clone{.refuse_uncovered = recipe.refuse_uncovered,
                            .refuse_cryptographic = recipe.refuse_cryptographic};
  std::ranges::copy_if(recipe.starts, std::back_inserter(on_clone.restarts),
                       &image::Start::restart);
  if (on_clone.restarts.empty()) return on_clone;
  on_clone.ready = recipe.ready;
  on_clone.ready_arguments = recipe.ready_arguments;
  on_clone.ready_timeout_ms = recipe.ready_timeout_ms;
  return on_clone;
}

Result<image::Recipe> start_up_of(const image::Recipe& recipe) {
  image::Recipe part{.starts = recipe.starts,
                     .ready = recipe.ready,
                     .ready_timeout_ms = recipe.ready_timeout_ms,
                     .user = recipe.user,
                     .directory = recipe.directory,
                     .init = recipe.init,
                     .ready_arguments = recipe.ready_arguments,
                     .published = recipe.published};
  part.docker.checks_health = recipe.docker.checks_health;
  for (const std::string& entry : recipe.environment) {
    if (!TRY(scan::is_key(entry))) part.environment.push_back(entry);
  }
  return part;
}

Result<vm::Guest> boot_template(vm::Factory& vms, const catalog::TemplateContent& content,
                                const Path& disk, image::Journal journal,
                                std::span<const std::string> beside = {}) {
  const image::Recipe& recipe = content.recipe;
  const net::Egress egress = vms.network.egress_or_default(recipe.egress);
  TRY(about("network", vms.network.check(egress)));
  WorkFolder folder = TRY(vms.settings.make_work_folder());
  if (disk.empty()) {
    TRY(image::make_blank_disk(folder / disk::kDiskFile, recipe.disk, journal));
  } else {
    const Fd copy = TRY(Fd::open(folder / disk::kDiskFile, O_WRONLY | O_CREAT | O_EXCL));
    TRY(copy_sparse(TRY(Fd::open(disk, O_RDONLY)), copy));
    TRY(copy.resize(recipe.disk));
  }
  catalog::Blueprint blueprint{.size = recipe.size,
                               .layers = content.layers,
                               .on_clone = on_clone_of(recipe),
                               .egress = recipe.egress,
                               .start_up = TRY(start_up_of(recipe))};
  blueprint.layers.insert(blueprint.layers.end(), beside.begin(), beside.end());
  const std::string arguments =
      beside.empty() ? "" : fmt::format("{}={}", wire::kRootLayersVariable, content.layers.size());
  vm::Guest guest = TRY(vms.boot(blueprint, std::move(folder), egress, arguments));
  TRY(guest.explain(renew(guest, RenewalScope::fresh(), vm::kCallTimeout, egress)));
  TRY(guest.explain(guest.call(wire::MountContainerStorage{}, kLongestCopy)));
  TRY(guest.explain(claim(guest, recipe.environment)));
  return guest;
}

/// For a snapshot of catalog 5, whose blueprint does not say how it starts. Its template does, if
/// that still has the same layers.
Result<void> recall_start_up(const snapshots::Repository& repository,
                             const catalog::SnapshotRecord& record, snapshots::Snapshot& stored) {
  catalog::Blueprint& blueprint = stored.manifest.blueprint;
  const auto built =
      TRY(catalog::find_template(*repository.database, record.tenant, record.template_name));
  if (!built || built->content.layers != blueprint.layers) {
    stored.boot_notice += "; its template has changed since, so no process was started";
    blueprint.on_clone = {.refuse_uncovered = blueprint.on_clone.refuse_uncovered};
    return {};
  }
  const image::Recipe recipe = TRY(with_keys(repository.storage.store(), *built)).recipe;
  blueprint.start_up = TRY(start_up_of(recipe));
  return note_template_keys(stored, recipe.environment);
}

Result<void> add_module_disk(snapshots::Repository& repository, const vm::Factory& vms) {
  const Path disk =
      TRY(image::get_kernel(vms.cache, vms.settings.kernel, vms.progress)).module_disk;
  if (disk.empty()) return {};
  const std::string digest = TRY(image::noted_digest(disk));
  const snapshots::Lock no_sweeps = TRY(repository.sweep_lock.hold_off());
  image::Layers& layers = repository.layers.local;
  TRY(layers.add(disk, digest, TRY(vms.settings.make_work_folder())));
  if (const Result<Path> kept = layers.verified(digest); !kept) {
    if (kept.error().fault == Fault::damaged) TRY(layers.discard(digest));
    return Failure(kept.error());
  }
  TRY(repository.layers.share({&digest, 1}));
  return catalog::put_cached_layer(*repository.database,
                                   {.key = "modules " + digest, .digest = digest});
}

}  // namespace

Result<void> keep_module_disk(snapshots::Repository& repository, const vm::Factory& vms) {
  Result<void> added = add_module_disk(repository, vms);
  if (added || added.error().fault != Fault::damaged) return added;
  TRY(image::discard_damaged_kernel(vms.cache, vms.settings.kernel));
  return add_module_disk(repository, vms);
}

Result<vm::Guest> boot(vm::Factory& vms, const catalog::TemplateContent& content, const Path& disk,
                       std::span<const std::string> beside) {
  return boot_template(vms, content, disk, image::Journal::without, beside);
}

Result<vm::Guest> boot_warm(vm::Factory& vms, const catalog::TemplateContent& content,
                            const store::Store& store) {
  vm::Guest guest = TRY(boot_template(vms, content, {}, image::Journal::with));
  // Many a program reads its trust store only at its start.
  TRY(guest.explain(vm::install_authority(guest, *TRY(vm::authority_of(store)))));
  TRY(vm::pass_trust_to_containers(guest, true));
  TRY(guest.explain(warm_up(guest, content.recipe, vms.progress)));
  TRY(vm::pass_trust_to_containers(guest, false));
  return guest;
}

Result<snapshots::Snapshot> boot_on_disk_of(snapshots::Repository& repository, vm::Factory& vms,
                                            const catalog::SnapshotRecord& record,
                                            std::optional<std::uint64_t> disk_size) {
  WorkFolder folder = TRY(vms.settings.make_work_folder());
  const Path disk = folder / disk::kDiskFile;
  snapshots::Snapshot stored = TRY(repository.storage.load_disk(record));
  const bool grows = TRY(disk_is_to_grow(stored.disk, disk_size));
  TRY(std::exchange(stored.disk, {}).copy_to(TRY(Fd::open(disk, O_RDWR | O_CREAT | O_EXCL))));
  stored.boot_notice = "booted from its disk: its memory was not kept";
  if (!record.manifest.flushed) stored.boot_notice += ", nor were writes that it had not flushed";
  if (!stored.manifest.blueprint.start_up) TRY(recall_start_up(repository, record, stored));
  if (const Result<void> repaired = image::repair_disk(disk, vms.settings.confinement); !repaired) {
    const auto& [fault, cause, number] = repaired.error();
    if (fault == Fault::no_space || fault == Fault::interrupted) return Failure(repaired.error());
    // The guest's kernel may mount it all the same. The other lines may name its files.
    stored.boot_notice += "; its disk could not be checked: " + first_line(cause);
  }
  if (grows) {
    Result<void> grown = image::grow_disk(disk, *disk_size, vms.settings.confinement);
    if (!grown) grown.error().message = first_line(grown.error().message);
    TRY(about("cannot grow the disk", std::move(grown)));
  }

  TRY(keep_module_disk(repository, vms));
  vm::Guest guest = TRY(vms.boot(stored.manifest.blueprint, std::move(folder), net::Egress::off(),
                                 fmt::format("{}=1", wire::kUsedDiskVariable)));
  guest.generation = record.manifest.generation;
  // Its user must get at the files in any case.
  if (!guest.call(wire::MountContainerStorage{}, kLongestCopy))
    stored.boot_notice += "; the folders of container engines are on the overlay";
  // Unfrozen, so that the user's hooks do not run: they are for a workload that goes on.
  snapshots::Snapshot booted =
      TRY(capture(vms, guest, {.workload = Workload::running, .in_place = true}));
  booted.manifest.id = record.id();
  booted.manifest.secrets = std::move(stored.manifest.secrets);
  booted.held_secrets = std::move(stored.held_secrets);
  booted.environment = std::move(stored.environment);
  booted.boot_notice = std::move(stored.boot_notice);
  return booted;
}

}  // namespace unclone::sandbox
