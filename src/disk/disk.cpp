#include "disk/disk.h"

#include <fcntl.h>

#include "disk/plain_disk.h"

namespace unclone::disk {

Result<std::unique_ptr<Disk>> Disk::create(const WorkFolder& folder, std::uint64_t size,
                                           const Path& work) {
  TRY(TRY(Fd::open(folder / kDiskFile, O_WRONLY | O_CREAT)).resize(size));
  return open(folder, work);
}

Result<std::unique_ptr<Disk>> Disk::open(const WorkFolder& folder, const Path& work) {
  return open_plain_disk(folder / kDiskFile, work);
}

Result<delta::Stack> recover(const WorkFolder& folder, const Path& work) {
  return open_plain_disk(folder / kDiskFile, work)->seal(true);
}

}  // namespace unclone::disk
