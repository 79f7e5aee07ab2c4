// From the mounts that a caller asks for to a sandbox's record, and from that to open folders.
#pragma once

#include "config/config.h"
#include "service/capacity/volume_folders.h"
#include "service/state/node_role.h"

namespace unclone::service {

using catalog::VolumeRecord;

inline constexpr std::size_t kMostMounts = 16;

/// Of a path in the guest. Returns it with single slashes, and none at its end.
Result<std::string> check_mount_path(const std::string& given);

struct Whereabouts {
  Failure out_of_reach() const;
  /// Of the node that the owner has chosen for a sandbox.
  Result<void> check_choice(const std::string& chosen) const;

  std::string node;
  /// For a message: "volume data".
  std::string what;
};

Whereabouts whereabouts_of(const VolumeRecord& volume);
/// Of a sandbox's mounts, of which it must have some. Refuses if they are on several nodes.
Result<Whereabouts> whereabouts_of(catalog::Database& database, const SandboxRecord& sandbox);

struct Mounts {
  /// Checks them, and finds their volumes by name.
  Result<std::vector<catalog::Mount>> plan(const std::string& tenant,
                                           std::vector<catalog::Mount> asked,
                                           bool may_mount_host_folders) const;

  Result<void> check_is_here(const Whereabouts& place) const;
  Result<volume::Mount> open(const catalog::Mount& mount) const;
  Result<std::vector<volume::Mount>> open_all(const SandboxRecord& sandbox) const;

  const config::Config& config;
  catalog::Database& database;
  const NodeRole& node_role;
  VolumeFolders& folders;
};

}  // namespace unclone::service
