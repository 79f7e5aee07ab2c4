#include "disk/disk.h"

#include <fcntl.h>

#include "disk/plain_disk.h"

namespace unclone::disk {

Result<std::unique_ptr<Disk>> Disk::create(const WorkFolder& folder, const Options& options) {
  TRY(TRY(Fd::open(folder / kDiskFile, O_WRONLY | O_CREAT)).resize(options.size));
  return open(folder, options.work);
}

Result<std::unique_ptr<Disk>> Disk::open(const WorkFolder& folder, const Path& work) {
  return open_plain_disk(folder / kDiskFile, work);
}

Result<delta::Stack> recover(const WorkFolder& folder, const Path& work) {
  return open_plain_disk(folder / kDiskFile, work)->seal(true);
}

}  // namespace unclone::disk
