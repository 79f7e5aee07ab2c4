// The calls that work on a guest's files. Each stands alone: no file stays open between two.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "wire/lifecycle.h"

namespace unclone::wire {

/// A file, and who asks for it.
struct Place {
  /// A relative path starts at the user's home.
  std::string path;
  /// The call has this user's rights. Empty for root.
  std::string user;
};

struct WriteFile {
  static constexpr Kind kKind = Kind::write_file;
  using Reply = Done;

  Place place;
  /// A write at 0 creates or empties the file, and makes its missing folders.
  std::uint64_t offset = 0;
  std::string data;
  std::optional<std::uint32_t> mode;
};

struct FileData {
  /// Shorter than was asked for at the end of the file.
  std::string data;
};

struct ReadFile {
  static constexpr Kind kKind = Kind::read_file;
  using Reply = FileData;

  Place place;
  std::uint64_t offset = 0;
  std::uint32_t length = 0;
};

/// Makes missing parents too. An existing folder is no error, and keeps its mode.
struct MakeFolder {
  static constexpr Kind kKind = Kind::make_folder;
  using Reply = Done;

  Place place;
  std::optional<std::uint32_t> mode;
};

/// Makes a symbolic link, in place of any file or link that is there.
struct MakeLink {
  static constexpr Kind kKind = Kind::make_link;
  using Reply = Done;

  Place place;
  std::string target;
};

}  // namespace unclone::wire
