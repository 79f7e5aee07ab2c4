#include "renew/open_file.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"

namespace unclone::renew {

Result<OpenFile> OpenFile::open(const Path& path, mode_t mode) {
  TRY(make_folders(kRunFolder, 0755));
  // Without O_NONBLOCK, a FIFO in the file's place would hang the agent.
  Fd fd = TRY(Fd::open(path, O_WRONLY | O_CREAT | O_NONBLOCK, mode));
  const std::uint64_t size = TRY(fd.size());
  return OpenFile(std::move(fd), size);
}

Result<OpenFile> OpenFile::open_in_memory(const Path& path, mode_t mode) {
  TRY(make_folders(path.parent_path(), 0755));
  const Path in_memory = kRunFolder / path.filename();
  if (::symlink(in_memory.c_str(), path.c_str()) != 0 && errno != EEXIST) {
    return fail_errno("link {}", path);
  }
  return open(path, mode);
}

Result<void> OpenFile::replace(std::string_view content) const {
  TRY(fd_->write_at(0, content));
  if (content.size() < size_) return fd_->resize(content.size());
  return {};
}

}  // namespace unclone::renew
