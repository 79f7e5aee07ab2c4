#include "renew/open_file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/io/file.h"

namespace unclone::renew {

Result<OpenFile> OpenFile::open(const Path& path, mode_t mode) {
  TRY(make_folders(kRunFolder, 0755));
  // Without O_NONBLOCK, a FIFO in the file's place would hang the agent.
  Fd fd = TRY(Fd::open(path, O_WRONLY | O_CREAT | O_NONBLOCK, mode));
  const std::uint64_t size = TRY(fd.size());
  return OpenFile(std::move(fd), size);
}

Result<OpenFile> OpenFile::open_in_memory(const Path& path, mode_t mode) {
  const Path in_memory = kRunFolder / path.filename();
  best_effort(make_folders(path.parent_path(), 0755));
  // Where no file is and none can be made, as on a full disk, there is no old value to read either.
  if (struct stat status{};
      ::symlink(in_memory.c_str(), path.c_str()) != 0 && ::lstat(path.c_str(), &status) != 0) {
    return open(in_memory, mode);
  }
  return open(path, mode);
}

Result<void> OpenFile::replace(std::string_view content) const {
  TRY(fd_->write_at(0, content));
  if (content.size() < size_) return fd_->resize(content.size());
  return {};
}

Result<void> OpenFile::replace(const wire::Identity& identity, std::string_view content) const {
  struct statfs place{};
  if (identity.owns_disk && ::fstatfs(fd_->get(), &place) == 0 && place.f_type != TMPFS_MAGIC)
    return {};
  return replace(content);
}

}  // namespace unclone::renew
