// A guest's root: its disk over its layers, by the rules of the kernel's overlay, with the options
// that guest/agent/boot/boot.cpp mounts it with.
#pragma once

#include "diff/file_system.h"

namespace unclone::diff {

/// A file, or one of the folders that are merged.
struct Member {
  FileSystem* system = nullptr;
  InodeNumber number = 0;

  bool operator==(const Member&) const = default;
};

struct Node {
  bool is_folder() const;

  /// The highest first. Only a folder has more than one.
  std::vector<Member> members;
  /// That of the highest, without the overlay's own attributes.
  Inode inode;
};

/// What each member of a folder holds. Some of the names may be of what has been removed.
using Listing = std::vector<std::pair<FileSystem*, Entries>>;

Result<Listing> list(const Node& folder);

struct Overlay {
  Result<Node> root() const;
  Result<std::optional<Node>> find(const Listing& folder, std::string name) const;

  /// The highest first.
  std::span<FileSystem* const> systems;

 private:
  Result<std::vector<Member>> folder_beneath(const FileSystem* system, std::string_view path) const;
};

}  // namespace unclone::diff
