#include "service/operations/volumes.h"

#include <fcntl.h>

#include "base/names.h"
#include "catalog/leases.h"

namespace unclone::service {
namespace {

Event volume_event(const VolumeRecord& volume, std::string_view what) {
  return {.type = "volume",
          .tenant = volume.tenant,
          .detail = fmt::format("{} {} ({}, {})", what, volume.name, volume.id,
                                format_size(volume.size))};
}

/// It leaves a tenant with a max_disk room for sandboxes.
std::uint64_t default_volume_size(const config::Config& config, const std::string& tenant) {
  const std::uint64_t share = config.quota_of(tenant).disk.value_or(4 * kLargestVolume) / 4;
  return std::max(std::min(config.volume_size, share) / kMiB * kMiB, kMiB);
}

}  // namespace

Result<VolumeRecord> Volumes::create(const std::string& tenant, const std::string& name,
                                     std::optional<std::uint64_t> size) const {
  TRY(check_name("a volume", name));
  if (node_role.draining)
    return fail(Fault::unavailable, "node {} is draining, and takes no new volume", node_role.name);
  const VolumeRecord volume{catalog::VolumeId::random(),
                            tenant,
                            name,
                            node_role.name,
                            wall_clock_ms(),
                            size.value_or(default_volume_size(config, tenant))};
  // The folder comes first, so a crash leaves at most an empty one.
  const Path home = folders.home_of(volume.id);
  const Result<void> added = volume::Folder::create_volume(home).and_then([&] {
    return database.transact([&]() -> Result<void> {
      const Result<void> fits = quotas.check(tenant, 0, 0, volume.size);
      // A name that is taken is the better reason.
      TRY(catalog::add_volume(database, volume));
      const std::optional<std::int64_t> most = config.quota_of(tenant).volumes;
      if (most && std::ssize(TRY(list(tenant))) > *most)
        return fail(Fault::over_quota, "tenant {} has max_volumes = {}", tenant, *most);
      return fits;
    });
  });
  // A database that gave no answer may have committed.
  if (!added && added.error().fault != Fault::unavailable &&
      added.error().fault != Fault::interrupted)
    best_effort(volume::Folder::destroy_volume(home));
  TRY(added);
  events.publish(volume_event(volume, "created"));
  return volume;
}

Result<VolumeRecord> Volumes::resize(const VolumeRecord& volume, std::uint64_t size) const {
  if (const std::uint64_t used = TRY(TRY(open(volume)).used()); size < used && size < volume.size)
    return fail(Fault::conflict, "volume {} already holds {}", volume.name, format_size(used));
  VolumeRecord resized;
  TRY(database.transact([&]() -> Result<void> {
    resized = TRY(get(volume.id));
    if (size > resized.size) TRY(quotas.check(volume.tenant, 0, 0, size - resized.size));
    resized.size = size;
    return catalog::update_volume(database, resized);
  }));
  TRY(folders.open(resized));
  events.publish(volume_event(resized, "resized"));
  return resized;
}

Result<void> Volumes::remove(const VolumeRecord& volume) const {
  TRY(catalog::retire_volume(database, volume.id));
  events.publish(volume_event(volume, "removed"));
  best_effort(delete_files(volume));
  return {};
}

Result<void> Volumes::delete_files(const VolumeRecord& retired) const {
  const Path home = folders.home_of(retired.id);
  if (retired.node != node_role.name && !path_exists(home)) return {};
  const NamedLocks::Guard guard = TRY(locks.take(retired.id.text));
  folders.forget(retired.id);
  TRY(volume::Folder::destroy_volume(home));
  // Or a power cut could bring back files that nothing would delete.
  if (const auto parent = Fd::open(home.parent_path(), O_RDONLY)) TRY(parent->sync());
  return catalog::forget_volume(database, retired.id);
}

/// A folder that the catalog does not know is left alone, as the catalog may be an older copy.
Result<void> Volumes::tidy() const {
  Result<void> outcome;
  for (const VolumeRecord& retired : TRY(catalog::retired_volumes(database))) {
    if (Result<void> deleted = delete_files(retired); !deleted) outcome = std::move(deleted);
  }
  if (!node_role.in_fleet() || !path_exists(config.host.volumes_folder())) return outcome;
  for (const std::string& name : TRY(list_folder(config.host.volumes_folder())))
    TRY(take_over({name}));
  return outcome;
}

Result<void> Volumes::take_over(const catalog::VolumeId& id) const {
  std::optional<VolumeRecord> volume = TRY(if_found(get(id)));
  if (!volume || volume->node == node_role.name) return {};
  for (const catalog::LeaseRecord& lease : TRY(catalog::all_leases(database))) {
    if (lease.traits.name == volume->node) return {};
  }
  volume->node = node_role.name;
  TRY(catalog::update_volume(database, *volume));
  events.publish(volume_event(*volume, fmt::format("node {} took over", volume->node)));
  return {};
}

Result<VolumeRecord> Volumes::find(const std::string& tenant, const std::string& name) const {
  // The database takes only text.
  if (!check_name("a volume", name) || !check_name("a tenant", tenant))
    return catalog::VolumeId{printable(name.substr(0, 80))}.missing();
  return catalog::find_volume(database, tenant, name);
}

Result<Whereabouts> Volumes::whereabouts(std::vector<catalog::Mount> planned) const {
  SandboxRecord sandbox;
  sandbox.details.mounts = std::move(planned);
  node_role.make_own(sandbox);
  return whereabouts_of(database, sandbox);
}

Result<volume::Content> Volumes::open(const VolumeRecord& volume) const {
  TRY(mounts.check_is_here(whereabouts_of(volume)));
  return volume::Content(TRY(folders.open(volume)), folders.home_of(volume.id));
}

}  // namespace unclone::service
