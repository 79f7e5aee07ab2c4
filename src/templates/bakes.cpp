#include "templates/bakes.h"

#include <fcntl.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "base/digest.h"
#include "image/embedded.h"
#include "sandbox/boot.h"
#include "sandbox/capture.h"
#include "sandbox/launch.h"
#include "sandbox/snapshot_scan.h"
#include "sandbox/template_keys.h"
#include "snapshots/coverage.h"
#include "snapshots/secret_hits.h"
#include "snapshots/sweep.h"
#include "templates/secret_mask.h"
#include "vm/command.h"
#include "wire/files.h"
#include "wire/image.h"

namespace unclone::templates {
namespace {

using catalog::SnapshotRecord;

/// For each tenant that has bakes of its own, and for the shared ones.
constexpr std::size_t kMostSizes = 16;
/// The wear at which a successor is baked, so that no create has to wait for it.
constexpr double kNearlyWorn = 0.8;

/// A new agent makes a new bake, so that new sandboxes have it.
std::string agent_name() {
  static const std::string kName = fmt::format(
      "agent {:.12}", Digest().add_field(embedded::agent()).add(embedded::runtimes()).finish());
  return kName;
}

/// The warm processes may have saved seeds. Renewal sees to the other files of one machine.
Result<void> remove_seeds(const vm::Guest& guest) {
  for (const std::string_view path : wire::kPerMachineFiles) {
    if (!path.ends_with("seed")) continue;
    const wire::Location seed{std::string(path), wire::kRoot};
    if (guest.call(wire::StatFile{seed})) TRY(guest.call(wire::RemoveFile{seed}));
  }
  return {};
}

/// Its SSH host keys are the one secret that a guest has from its boot. Each clone gets new ones.
Result<void> empty_host_keys(const vm::Guest& guest) {
  for (const std::string_view type : wire::kHostKeyTypes) {
    for (const std::string_view suffix : {"", ".pub"}) {
      const wire::Location key{fmt::format("/run/unclone/ssh_host_{}_key{}", type, suffix),
                               wire::kRoot};
      if (guest.call(wire::StatFile{key})) TRY(guest.call(wire::WriteFile{key}));
    }
  }
  return {};
}

Result<snapshots::Snapshot> capture_warm(vm::Factory& vms, const catalog::TemplateContent& content,
                                         const store::Store& store) {
  vm::Guest guest = TRY(sandbox::boot_warm(vms, content, store));
  // What a first command reads is then in the memory that all clones share.
  TRY(guest.explain(vm::rehearse_command(guest, vm::shell_command("/bin/echo"))));
  TRY(remove_seeds(guest));
  TRY(empty_host_keys(guest));
  guest.has_had_secrets = true;
  return sandbox::capture(vms, guest, {.flush = true});
}

/// Restores it once, and notes what that and a first command touch.
Result<void> try_out(vm::Factory& vms, snapshots::Snapshot& snapshot) {
  const vm::Guest clone = TRY(sandbox::launch_and_run(vms, snapshot)).guest;
  TRY(vm::rehearse_command(clone, vm::shell_command("/bin/echo")));
  std::vector<Extent> hot = TRY(clone.vm->touched_pages());
  vmm::VerifiedImage image = TRY(vmm::VerifiedImage::adopt(
      TRY(Fd::open(snapshot.memory->image.file().proc_path(), O_RDONLY))));
  snapshot.memory = std::make_shared<snapshots::MemoryImage>(
      snapshots::MemoryImage{snapshot.memory->id, std::move(image), std::move(hot)});
  return {};
}

}  // namespace

Result<std::string> guest_software(const config::Settings& settings) {
  return fmt::format("{}, {}", TRY(image::kernel_name(settings.kernel)), agent_name());
}

Bakes::Bakes(snapshots::Repository& repository, vm::Factory& vms, catalog::Template built,
             const std::string& tenant)
    : repository_(&repository), vms_(&vms), built_(std::move(built)) {
  if (repository.settings.bake_per_tenant || built_.content.recipe.layouts.per_tenant)
    tenant_ = tenant;
}

std::string Bakes::key() const {
  const vmm::Size size = built_.content.recipe.size;
  return fmt::format("{}/{} ({:.16}) in {} MiB on {} CPUs with {} MiB of disk{}", built_.tenant,
                     built_.name(), built_.build, size.memory / kMiB, size.cpus,
                     built_.content.recipe.disk / kMiB, tenant_.empty() ? "" : " for " + tenant_);
}

Result<std::string> Bakes::name() const {
  const vmm::Size size = built_.content.recipe.size;
  const std::string compatibility = TRY(vms_->vmm.get())->compatibility();
  const std::string software = TRY(guest_software(vms_->settings));
  return fmt::format("{}{} cpus, {} MiB, {} MiB of disk, {}, {}",
                     tenant_.empty() ? "" : fmt::format("for tenant {}, ", tenant_), size.cpus,
                     size.memory / kMiB, built_.content.recipe.disk / kMiB, compatibility,
                     software);
}

/// From 0 for a new one to 1 for one that is worn out.
double Bakes::wear(const SnapshotRecord& record) const {
  const image::Layouts& layouts = built_.content.recipe.layouts;
  const auto share = [](std::int64_t used, std::uint64_t limit) {
    return limit == 0 ? 0 : static_cast<double>(used) / static_cast<double>(limit);
  };
  return std::max(share(wall_clock_ms() - record.created, layouts.rotate_after_ms),
                  share(record.restores, layouts.rotate_after_clones));
}

Result<std::vector<SnapshotRecord>> Bakes::usable() const {
  std::vector<SnapshotRecord> bakes =
      TRY(catalog::find_bakes(*repository_->database, built_.build, TRY(name())));
  std::erase_if(bakes, [&](const SnapshotRecord& record) { return wear(record) >= 1; });
  return bakes;
}

bool Bakes::is_short(std::span<const SnapshotRecord> usable) const {
  const auto is_sound = [&](const SnapshotRecord& record) { return wear(record) < kNearlyWorn; };
  return std::ranges::count_if(usable, is_sound) < built_.content.recipe.layouts.bakes;
}

Result<snapshots::Lock> Bakes::lock_bakes() const {
  const std::string lock = Digest().add_field(built_.build).add_field(TRY(name())).finish();
  if (repository_->coordinator.is_fleet())
    return repository_->coordinator.lock("bake " + lock, 2h, Sharing::exclusive);
  return std::make_shared<Fd>(
      TRY(lock_file(repository_->settings.locks_folder() / ("bake-" + lock.substr(0, 2)), 2h)));
}

Result<SnapshotRecord> Bakes::get() const {
  if (const auto found = TRY(usable()); !found.empty()) return found.front();
  const snapshots::Lock guard = TRY(lock_bakes());
  if (const auto found = TRY(usable()); !found.empty()) return found.front();
  return add();
}

Result<void> Bakes::replenish() const {
  const snapshots::Lock guard = TRY(lock_bakes());
  if (is_short(TRY(usable()))) TRY(add());
  return {};
}

Result<SnapshotRecord> Bakes::add() const {
  const auto bake_and_record = [&]() -> Result<SnapshotRecord> {
    snapshots::Pins pins(repository_->sweep_lock);
    SnapshotRecord snapshot = TRY(bake(pins));
    TRY(catalog::add_snapshot(*repository_->database, snapshot));
    TRY(retire_surplus());
    return snapshot;
  };
  Result<SnapshotRecord> outcome = about("template " + built_.name(), bake_and_record());
  best_effort(snapshots::sweep(*repository_));
  return outcome;
}

Result<SnapshotRecord> Bakes::bake(snapshots::Pins& pins) const {
  TRY(pins.add_layers(built_.content.layers));
  snapshots::Repository& repository = *repository_;
  vm::Factory& vms = *vms_;
  TRY(sandbox::keep_module_disk(repository, vms));
  vms.progress(Tell::step, fmt::format("baking {}: booting and warming up", built_.name()));
  catalog::TemplateContent content = TRY(sandbox::with_keys(repository.storage.store(), built_));
  if (built_.is_shipped()) content.recipe.refuse_cryptographic = true;
  // An error may quote what the template's processes printed.
  SecretMask mask{BuildSecrets()};
  for (const snapshots::IssuedValue& key :
       TRY(snapshots::keys_in(content.recipe.environment, snapshots::GivenAs::variable)))
    mask.add_forms(key.name, key.value);
  const auto masked = [&](const Error& error) {
    return Error{error.fault, mask.apply(error.message)};
  };
  snapshots::Snapshot snapshot =
      TRY(capture_warm(vms, content, repository.storage.store()).map_error(masked));
  TRY(snapshots::check_covered(snapshot.manifest));
  TRY(snapshots::check_keys_differ(snapshot.manifest, "set uncovered = \"warn\" in the template"));
  TRY(sandbox::require_clean(vms, repository.layers, snapshot,
                             built_.content.recipe.allowed_secrets));
  TRY(sandbox::note_template_keys(snapshot, content.recipe.environment));
  TRY(about("its snapshot does not restore", try_out(vms, snapshot).map_error(masked)));
  std::string own_name = TRY(name());
  snapshot.manifest.is_shared_bake = tenant_.empty();
  snapshot.manifest.guest_software = TRY(guest_software(vms.settings));
  SnapshotRecord record{.tenant = owner(),
                        .template_name = built_.name(),
                        .build = built_.build,
                        .bake = std::move(own_name),
                        .created = wall_clock_ms(),
                        .manifest = snapshot.manifest};
  // As a policy, the limit holds even when creates race.
  if (const auto most = built_.content.recipe.layouts.rotate_after_clones) {
    record.policy.max_restores = most;
  }
  TRY(pins.add_snapshot(record.manifest));
  const snapshots::Lock no_sweeps = TRY(repository.sweep_lock.hold_off());
  TRY(repository.layers.share(built_.content.layers));
  TRY(repository.storage.save(snapshot, record));
  return record;
}

/// Retires the bakes of other kernels and agents, the most worn of these past their number, and
/// this tenant's oldest sizes past the limit. The template's own size is never among those.
Result<void> Bakes::retire_surplus() const {
  catalog::Database& database = *repository_->database;
  const std::string own_name = TRY(name());
  const std::string software = TRY(guest_software(vms_->settings));
  const vmm::Size declared =
      TRY(catalog::find_template(database, built_.tenant, built_.reference()))
          .value_or(built_)
          .content.recipe.size;
  std::vector<SnapshotRecord> own;
  std::set<std::string> sizes;
  const std::vector<SnapshotRecord> all = TRY(catalog::all_bakes(database, built_.build));
  for (const SnapshotRecord& record : std::views::reverse(all)) {
    const std::string& edition = record.manifest.guest_software;
    // A shared bake must not outlive the choice to keep tenants apart.
    bool kept = (edition == software || repository_->coordinator.has_edition(edition)) &&
                (tenant_.empty() || !record.manifest.is_shared_bake);
    if (record.bake == own_name) {
      own.push_back(record);
    } else if (kept && (tenant_.empty() || record.tenant == tenant_)) {
      if (sizes.size() + 1 < kMostSizes) sizes.insert(record.bake);
      kept = sizes.contains(record.bake) || record.manifest.blueprint.size == declared;
    }
    if (!kept) TRY(catalog::retire_snapshot(database, record.id()));
  }
  std::multimap<double, SnapshotId> by_wear;
  for (const SnapshotRecord& record : own) by_wear.emplace(wear(record), record.id());
  std::size_t rank = 0;
  for (const auto& [worn, id] : by_wear) {
    ++rank;
    if (rank > built_.content.recipe.layouts.bakes || (worn >= 1 && rank > 1)) {
      TRY(catalog::retire_snapshot(database, id));
    }
  }
  return {};
}

}  // namespace unclone::templates
