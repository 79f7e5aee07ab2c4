// Opens the folders that sandboxes mount, each with its quota and the disk's reserve.
#pragma once

#include <deque>

#include "catalog/volumes.h"
#include "config/settings.h"
#include "service/capacity/disk_space.h"
#include "volume/folder.h"

namespace unclone::service {

/// Any thread may use it.
class VolumeFolders {
 public:
  VolumeFolders(const config::Settings& settings, catalog::Database& database,
                const DiskSpace& disk_space)
      : settings_(&settings), database_(&database), disk_space_(&disk_space) {}

  Path home_of(const catalog::VolumeId& id) const { return settings_->volumes_folder() / id.text; }
  /// All who have it open get the size that is on record now.
  Result<std::shared_ptr<volume::Folder>> open(catalog::VolumeRecord volume);
  Result<std::shared_ptr<volume::Folder>> open_host_folder(const Path& path) const;
  void forget(const catalog::VolumeId& id);

 private:
  using Recent = std::pair<catalog::VolumeId, std::shared_ptr<volume::Folder>>;

  volume::Limits limits(std::optional<volume::Usage> quota) const;

  const config::Settings* settings_;
  catalog::Database* database_;
  const DiskSpace* disk_space_;
  std::mutex mutex_;
  /// These stay open, or each call would have their files counted again.
  std::deque<Recent> recent_;
};

}  // namespace unclone::service
