#include "service/capacity/volume_folders.h"

#include "base/io/file.h"

namespace unclone::service {

volume::Limits VolumeFolders::limits(std::optional<volume::Usage> quota) const {
  return {quota, [disk_space = disk_space_] {
            const DiskSpace::Reading disk = disk_space->read();
            return disk.reserve + disk.park_room;
          }};
}

Result<std::shared_ptr<volume::Folder>> VolumeFolders::open(catalog::VolumeRecord volume) {
  constexpr std::size_t kMostRecent = 256;
  const Path home = home_of(volume.id);
  if (!path_exists(home)) {
    return fail(Fault::conflict, "the folder of volume {}, volumes/{}, is missing from the home",
                volume.name, volume.id);
  }
  std::shared_ptr<volume::Folder> folder;
  // A change of size meanwhile must not be undone.
  for (std::uint64_t size = 0; size != volume.size;) {
    size = volume.size;
    const volume::Usage quota{size, std::max<std::uint64_t>(size / (16 * kKiB), 10'000)};
    folder = TRY(volume::Folder::open_volume(home, limits(quota)));
    volume = TRY(catalog::get_volume(*database_, volume.id));
  }
  forget(volume.id);
  const std::scoped_lock lock(mutex_);
  recent_.emplace_back(volume.id, folder);
  if (recent_.size() > kMostRecent) recent_.pop_front();
  return folder;
}

Result<std::shared_ptr<volume::Folder>> VolumeFolders::open_host_folder(const Path& path) const {
  // The reserve is for the home's disk.
  struct stat folder{};
  struct stat home{};
  const bool is_apart = ::stat(path.c_str(), &folder) == 0 &&
                        ::stat(settings_->home.c_str(), &home) == 0 && folder.st_dev != home.st_dev;
  return volume::Folder::open_host_folder(path, is_apart ? volume::Limits() : limits({}));
}

void VolumeFolders::forget(const catalog::VolumeId& id) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(recent_, [&](const Recent& recent) { return recent.first == id; });
}

}  // namespace unclone::service
