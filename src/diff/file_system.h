// What a comparison needs of a file system. A guest may have written it, so nothing in it is
// trusted, and only a confined process may read one.
#pragma once

#include <chrono>
#include <unordered_map>

#include "diff/medium.h"

namespace unclone::diff {

using InodeNumber = std::uint64_t;
/// A folder's entries, without "." and "..".
using Entries = std::unordered_map<std::string, InodeNumber>;

/// Its times and its count of links are of no interest.
struct Inode {
  std::uint32_t mode = 0;
  std::uint32_t user = 0;
  std::uint32_t group = 0;
  /// 0 for a folder.
  std::uint64_t size = 0;
  std::uint32_t device = 0;
  /// Of a symbolic link.
  std::string target;
  std::map<std::string, std::string> attributes;

  bool operator==(const Inode&) const = default;
};

/// Bytes of a file that lie together.
struct Run {
  Extent in_file;
  std::uint64_t on_medium = 0;
};

/// In order. What they leave out is zeros.
using Runs = std::vector<Run>;

/// From `offset` to where its run or its hole ends.
struct Stretch {
  static Stretch at(const Runs& runs, std::uint64_t offset);

  std::uint64_t length = 0;
  /// Empty for a hole.
  std::optional<std::uint64_t> on_medium;
};

class FileSystem {
 public:
  explicit FileSystem(Medium& bytes) : medium(bytes) {}
  FileSystem(const FileSystem&) = delete;
  FileSystem& operator=(const FileSystem&) = delete;
  virtual ~FileSystem() = default;

  /// The folder that the guest's overlay takes from it.
  virtual Result<InodeNumber> top() = 0;
  virtual Result<Inode> inode(InodeNumber number) = 0;
  virtual Result<Entries> entries(InodeNumber folder) = 0;
  virtual Result<Runs> runs(InodeNumber file) = 0;
  /// Since 1970.
  virtual Result<std::chrono::nanoseconds> modified(InodeNumber file) = 0;

  /// Some of a file's content.
  Result<std::string> read(const Runs& file, Extent wanted) const;
  /// That of a symbolic link which has its target as content.
  Result<std::string> read_target(InodeNumber link, std::uint64_t size);

  Medium& medium;
};

}  // namespace unclone::diff
