// The regular files of one disk or layer, whether or not a higher one hides them.
#pragma once

#include <memory>

#include "diff/file_system.h"

namespace unclone::diff {

struct ListedFile {
  Result<std::string> read_all() const;

  FileSystem* system = nullptr;
  InodeNumber number = 0;
  std::uint64_t size = 0;
};

/// By their paths in the guest.
using FileList = std::map<std::string, ListedFile, std::less<>>;

/// Whichever of EROFS and ext4 it holds.
Result<std::unique_ptr<FileSystem>> open_file_system(Medium& medium);

Result<FileList> list_files(FileSystem& system);

}  // namespace unclone::diff
