// Making, finding and removing volumes. The caller has checked who asks.
#pragma once

#include "service/capacity/quotas.h"
#include "service/state/events.h"
#include "service/state/named_locks.h"
#include "service/steps/mounts.h"
#include "volume/content.h"

namespace unclone::service {

inline constexpr std::uint64_t kLargestVolume = kGiB << 20;

struct Volumes {
  /// In this daemon's home.
  Result<VolumeRecord> create(const std::string& tenant, const std::string& name,
                              std::optional<std::uint64_t> size) const;
  /// On its own node. Sandboxes that have it mounted see the new size at once.
  Result<VolumeRecord> resize(const VolumeRecord& volume, std::uint64_t size) const;
  /// If it is another node's, that node deletes its files when it next tidies.
  Result<void> remove(const VolumeRecord& volume) const;
  /// Deletes the files of removed volumes, and takes over the volumes that are in this home while
  /// the fleet has no node of their node's name.
  Result<void> tidy() const;

  Result<VolumeRecord> get(const catalog::VolumeId& id) const {
    return catalog::get_volume(database, id);
  }
  Result<VolumeRecord> find(const std::string& tenant, const std::string& name) const;
  Result<std::vector<VolumeRecord>> list(const std::optional<std::string>& tenant) const {
    return catalog::list_volumes(database, tenant);
  }
  Result<std::vector<std::string>> users(const VolumeRecord& volume) const {
    return catalog::volume_users(database, volume.id);
  }
  /// Of the mounts of a sandbox that is asked for on this node.
  Result<Whereabouts> whereabouts(std::vector<catalog::Mount> planned) const;
  /// Only on its own node.
  Result<volume::Content> open(const VolumeRecord& volume) const;

  const config::Config& config;
  catalog::Database& database;
  const NodeRole& node_role;
  Events& events;
  NamedLocks& locks;
  const Quotas& quotas;
  VolumeFolders& folders;
  const Mounts& mounts;

 private:
  Result<void> delete_files(const VolumeRecord& retired) const;
  Result<void> take_over(const catalog::VolumeId& id) const;
};

}  // namespace unclone::service
