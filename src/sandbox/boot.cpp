#include "sandbox/boot.h"

#include <fcntl.h>

#include "base/sparse.h"
#include "base/text.h"
#include "image/disk.h"
#include "image/initramfs.h"
#include "sandbox/capture.h"
#include "sandbox/network.h"
#include "sandbox/renewal.h"
#include "sandbox/template_keys.h"
#include "sandbox/transfer.h"
#include "sandbox/warm_up.h"
#include "scan/variables.h"

namespace unclone::sandbox {
namespace {

catalog::OnClone on_clone_of(const image::Recipe& recipe) {
  catalog::OnClone on_clone{.refuse_uncovered = recipe.refuse_uncovered};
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
                     .ready_arguments = recipe.ready_arguments};
  for (const std::string& entry : recipe.environment) {
    if (!TRY(scan::is_key(entry))) part.environment.push_back(entry);
  }
  return part;
}

/// Returns once its agent answers. `folder` has its disk.
Result<Guest> power_on(Host& host, catalog::Blueprint blueprint, WorkFolder folder,
                       const net::Egress& egress, std::string more_arguments = {}) {
  const vmm::Vmm& backend = *TRY(host.vmm.get());
  blueprint.compatibility = backend.compatibility();
  vmm::Machine machine = TRY(host.machine_for(blueprint));
  const image::Kernel kernel =
      TRY(image::get_kernel(host.cache, host.settings.kernel, host.progress));
  vmm::Boot files = TRY(image::prepare_boot(kernel, folder));
  files.more_arguments = std::move(more_arguments);
  std::unique_ptr<net::Link> link = TRY(plug_in(host, machine, egress));
  std::unique_ptr<vmm::Vm> vm = TRY(backend.boot(folder, machine, files));
  Guest guest = TRY(Guest::connect(std::move(folder), std::move(vm), std::move(blueprint)));
  guest.link = std::move(link);
  TRY(guest.explain(
      about("the guest did not boot", guest.channel->wait_for_agent(host.settings.boot_timeout))));
  guest.blueprint.kernel =
      printable(trim(TRY(get_bytes(guest, "/proc/sys/kernel/osrelease", 128))));
  return guest;
}

Result<Guest> boot_template(Host& host, const catalog::TemplateContent& content, const Path& disk,
                            image::Journal journal) {
  const image::Recipe& recipe = content.recipe;
  const net::Egress egress = egress_or_default(host, recipe.egress);
  TRY(about("network", check_egress(host, egress)));
  WorkFolder folder = TRY(host.make_work_folder());
  if (disk.empty()) {
    TRY(image::make_blank_disk(folder / vmm::kDiskFile, recipe.disk, journal));
  } else {
    const Fd copy = TRY(Fd::open(folder / vmm::kDiskFile, O_WRONLY | O_CREAT | O_EXCL));
    TRY(copy_sparse(TRY(Fd::open(disk, O_RDONLY)), copy));
    TRY(copy.resize(recipe.disk));
  }
  const catalog::Blueprint blueprint{.size = recipe.size,
                                     .layers = content.layers,
                                     .on_clone = on_clone_of(recipe),
                                     .egress = recipe.egress,
                                     .start_up = TRY(start_up_of(recipe))};
  Guest guest = TRY(power_on(host, blueprint, std::move(folder), egress));
  TRY(guest.explain(renew(guest, Novelty::fresh(), kCallTimeout, egress)));
  TRY(guest.explain(claim(guest, recipe.environment)));
  return guest;
}

/// For a snapshot of catalog 5, whose blueprint does not say how it starts. Its template does, if
/// that still has the same layers.
Result<void> recall_start_up(const Host& host, const catalog::SnapshotRecord& record,
                             Snapshot& stored) {
  catalog::Blueprint& blueprint = stored.manifest.blueprint;
  const auto built =
      TRY(catalog::find_template(*host.database, record.tenant, record.template_name));
  if (!built || built->content.layers != blueprint.layers) {
    stored.boot_notice += "; its template has changed since, so no process was started";
    blueprint.on_clone = {.refuse_uncovered = blueprint.on_clone.refuse_uncovered};
    return {};
  }
  const image::Recipe recipe = TRY(with_keys(host.shelf.store(), *built)).recipe;
  blueprint.start_up = TRY(start_up_of(recipe));
  return note_template_keys(stored, recipe.environment);
}

}  // namespace

Result<Guest> boot(Host& host, const catalog::TemplateContent& content, const Path& disk) {
  return boot_template(host, content, disk, image::Journal::without);
}

Result<Guest> boot_warm(Host& host, const catalog::TemplateContent& content) {
  Guest guest = TRY(boot_template(host, content, {}, image::Journal::with));
  TRY(guest.explain(warm_up(guest, content.recipe, host.progress)));
  return guest;
}

Result<Snapshot> boot_on_disk_of(Host& host, const catalog::SnapshotRecord& record) {
  WorkFolder folder = TRY(host.make_work_folder());
  const Path disk = folder / vmm::kDiskFile;
  Snapshot stored =
      TRY(host.shelf.load_disk(record, TRY(Fd::open(disk, O_RDWR | O_CREAT | O_EXCL))));
  stored.boot_notice = "booted from its disk: its memory was not kept";
  if (!record.manifest.flushed) stored.boot_notice += ", nor were writes that it had not flushed";
  if (!stored.manifest.blueprint.start_up) TRY(recall_start_up(host, record, stored));
  if (const Result<void> repaired = image::repair_disk(disk, host.settings.confinement);
      !repaired) {
    const auto& [fault, cause] = repaired.error();
    if (fault == Fault::no_space || fault == Fault::interrupted) return Failure(repaired.error());
    // The guest's kernel may mount it all the same. The other lines may name its files.
    stored.boot_notice += "; its disk could not be checked: " + cause.substr(0, cause.find('\n'));
  }

  Guest guest = TRY(power_on(host, stored.manifest.blueprint, std::move(folder), net::Egress::off(),
                             fmt::format("{}=1", wire::kUsedDiskVariable)));
  guest.generation = record.manifest.generation;
  // Unfrozen, so that the user's hooks do not run: they are for a workload that goes on.
  Snapshot booted = TRY(capture(host, guest, {.workload = Workload::running, .in_place = true}));
  booted.manifest.id = record.id();
  booted.manifest.secrets = std::move(stored.manifest.secrets);
  booted.held_secrets = std::move(stored.held_secrets);
  booted.environment = std::move(stored.environment);
  booted.boot_notice = std::move(stored.boot_notice);
  return booted;
}

}  // namespace unclone::sandbox
