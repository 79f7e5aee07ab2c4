#include "volume/quota.h"

#include <fcntl.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <climits>
#include <set>

#include "volume/walk.h"

namespace unclone::volume {

std::uint64_t bytes_for_length(std::uint64_t length) {
  return (length + kCountedBlock - 1) / kCountedBlock * kCountedBlock;
}

std::uint64_t bytes_for(const struct stat& status) {
  if (S_ISREG(status.st_mode)) return bytes_for_length(status.st_size);
  if (!S_ISDIR(status.st_mode)) return kCountedBlock;
  // On ext4 a folder keeps the room of all the names that it once had. Elsewhere its size may not
  // be in bytes of the disk.
  const auto taken = std::min<std::int64_t>(status.st_size, status.st_blocks * 512);
  return std::max(bytes_for_length(taken), kCountedBlock);
}

Result<Usage> count_usage(std::span<const Fd* const> tops) {
  Usage usage;
  std::set<ino_t> linked;
  const auto visit = [&](const Fd& folder, auto /*trail*/, const FolderEntry& entry) {
    struct stat status{};
    if (::fstatat(folder.get(), entry.name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) return true;
    ++usage.files;
    if (S_ISDIR(status.st_mode) || status.st_nlink == 1 || linked.insert(status.st_ino).second)
      usage.bytes += bytes_for(status);
    return true;
  };
  for (const Fd* const top : tops) {
    if (*top) TRY(walk(*top, {visit}));
  }
  return usage;
}

Result<Space> space_on_disk(const Fd& file, const Limits& limits) {
  struct statvfs disk{};
  if (::fstatvfs(file.get(), &disk) != 0) return fail_errno("examine a volume's disk");
  const std::uint64_t free = disk.f_bavail * disk.f_frsize;
  const std::uint64_t reserve = limits.reserve ? limits.reserve() : 0;
  // Some file systems make inodes as they go, and report none.
  const std::uint64_t files = disk.f_files == 0 ? UINT_MAX : disk.f_files;
  const std::uint64_t free_files = disk.f_files == 0 ? UINT_MAX : disk.f_favail;
  return Space{{disk.f_blocks * disk.f_frsize, files},
               {free - std::min(free, reserve), free_files - std::min(free_files, files / 100)}};
}

}  // namespace unclone::volume
