// The calls that work on a guest's files. Each stands alone: no file stays open between two.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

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

struct FileInfo {
  std::string name;
  /// With the type's bits, as in st_mode.
  std::uint32_t mode = 0;
  std::uint64_t size = 0;
  std::uint32_t uid = 0;
  std::uint32_t gid = 0;
  std::int64_t modified_ms = 0;
  std::string link_target;
};

/// Describes a link itself, unless the path ends in '/'.
struct StatFile {
  static constexpr Kind kKind = Kind::stat_file;
  using Reply = FileInfo;

  Place place;
};

struct FolderPage {
  std::vector<FileInfo> entries;
  bool more = false;
};

/// The entries whose names sort after `after`, up to `limit` and to what fits a frame.
struct ListFolder {
  static constexpr Kind kKind = Kind::list_folder;
  using Reply = FolderPage;

  Place place;
  std::string after;
  std::uint32_t limit = 0;
};

struct MoveFile {
  static constexpr Kind kKind = Kind::move_file;
  using Reply = Done;

  Place place;
  std::string to;
  /// The file is new content for `to`: a link there is followed, and the old file's owner stays.
  bool as_content = false;
  /// With `as_content`; otherwise the old file's mode stays too.
  std::optional<std::uint32_t> mode;
};

struct RemoveFile {
  static constexpr Kind kKind = Kind::remove_file;
  using Reply = Done;

  Place place;
  bool recursive = false;
};

struct WatchId {
  std::uint32_t number = 0;
};

struct StartWatch {
  static constexpr Kind kKind = Kind::start_watch;
  using Reply = WatchId;

  Place place;
  bool recursive = false;
};

enum class ChangeKind : std::uint8_t { created, written, removed, renamed, attributes, overflow };

struct Change {
  ChangeKind kind = ChangeKind::overflow;
  std::string path;
};

struct Changes {
  std::vector<Change> changes;
};

/// Answered when something has changed.
struct ReadWatch {
  static constexpr Kind kKind = Kind::read_watch;
  using Reply = Changes;

  WatchId watch;
};

struct StopWatch {
  static constexpr Kind kKind = Kind::stop_watch;
  using Reply = Done;

  WatchId watch;
};

}  // namespace unclone::wire
