// A file opened before a capture, so that rewriting it after a restore is one system call.
#pragma once

#include <memory>

#include "base/io/fd.h"
#include "wire/lifecycle.h"

namespace unclone::renew {

/// The agent's folder. It is in memory, so what it holds never reaches the guest's disk.
inline constexpr const char* kRunFolder = "/run/unclone";

class OpenFile {
 public:
  static Result<OpenFile> open(const Path& path, mode_t mode = 0644);
  /// Where `path` is missing, it becomes a link to a file of the same name in kRunFolder.
  static Result<OpenFile> open_in_memory(const Path& path, mode_t mode = 0644);

  /// Writes in place, so that a program which holds the file open or mapped sees the change.
  Result<void> replace(std::string_view content) const;
  /// The same, unless the file is on a disk that the identity owns.
  Result<void> replace(const wire::Identity& identity, std::string_view content) const;
  const Fd& fd() const { return *fd_; }

 private:
  OpenFile(Fd fd, std::uint64_t size) : fd_(std::make_shared<Fd>(std::move(fd))), size_(size) {}

  std::shared_ptr<Fd> fd_;
  std::uint64_t size_;
};

}  // namespace unclone::renew
