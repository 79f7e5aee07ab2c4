// The calls that work on a guest's files.
//
// A file stays open between two calls only for a transfer, which the host names by a random number.
// Agents of protocol 3 know no transfers. They skip those fields, and work on the path each time.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "wire/lifecycle.h"

namespace unclone::wire {

/// A file, and who asks for it.
struct Location {
  /// A relative path starts where commands do: see ApplyImage.
  std::string path;
  /// The call has this user's rights. Empty for the image's user.
  std::string user;
  /// The call has root's rights after all, and what it makes is the user's.
  bool privileged = false;
  /// A path may begin with "~/" for the user's home, or be "~".
  bool expands_tilde = false;
};

/// The most that is told of one file's extended attributes, with their whole names.
inline constexpr std::size_t kMaxAttributeBytes = 8192;

struct Attribute {
  std::string name;
  std::string value;
};

/// All the extended attributes of a file whose names begin with `prefix`, named without it.
struct Attributes {
  std::string prefix;
  std::vector<Attribute> entries;
};

/// How the name begins that an upload has just before it gets its target's.
inline constexpr std::string_view kPartialUpload = ".unclone-upload-";
/// How that name ends if the target exists.
inline constexpr std::string_view kReplacingUpload = ".over";

/// New content for `target`, which stays as it is until the last write has succeeded.
struct Upload {
  std::uint64_t transfer = 0;
  /// In place of the path of the write's place.
  std::string target;
  bool last = false;
  /// Otherwise the old file's mode stays.
  std::optional<std::uint32_t> mode;
};

struct Written {
  /// False from an agent that knows no transfers, and has written to the place itself.
  bool as_upload = false;
};

struct WriteFile {
  static constexpr Kind kKind = Kind::write_file;
  using Reply = Written;

  Location location;
  /// A write at 0 creates or empties the file, and makes its missing folders.
  std::uint64_t offset = 0;
  std::string data;
  std::optional<std::uint32_t> mode;
  /// They take the place of those that the file has, unless the prefix is empty.
  Attributes attributes;
  std::optional<Upload> upload;
};

struct FileData {
  /// Shorter than was asked for at the end of the file.
  std::string data;
  /// In a download: nothing has written to the file since it was opened.
  bool unchanged = false;
};

/// All its reads are of one file, whatever becomes of the path.
struct Download {
  std::uint64_t transfer = 0;
  /// The first read opens the file, and keeps it open unless it has reached the end.
  bool first = false;
};

struct ReadFile {
  static constexpr Kind kKind = Kind::read_file;
  using Reply = FileData;

  Location location;
  std::uint64_t offset = 0;
  std::uint32_t length = 0;
  std::optional<Download> download;
};

/// Closes a download, or drops an upload that is not finished. So does a new conversation.
struct EndTransfer {
  static constexpr Kind kKind = Kind::end_transfer;
  using Reply = Done;

  std::uint64_t transfer = 0;
};

/// Makes missing parents too. An existing folder is no error, and keeps its mode.
struct MakeFolder {
  static constexpr Kind kKind = Kind::make_folder;
  using Reply = Done;

  Location location;
  std::optional<std::uint32_t> mode;
};

/// Makes a symbolic link, in place of any file or link that is there.
struct MakeLink {
  static constexpr Kind kKind = Kind::make_link;
  using Reply = Done;

  Location location;
  std::string target;
};

struct WantedDetails {
  std::string attribute_prefix;
};

struct FileDetails {
  /// Absolute, with no "." or "..".
  std::string path;
  /// A number, if it has no name.
  std::string owner;
  std::string group;
  std::vector<Attribute> attributes;
  /// Where a link leads in the end. Empty and 0 if that is nowhere.
  std::string link_end;
  std::uint32_t link_end_mode = 0;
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
  /// Empty unless they were asked for.
  FileDetails details;
  /// In a listing, why this entry could not be examined. Only its name and type are then known.
  std::string problem;
};

/// Describes a link itself, unless the path ends in '/'.
struct StatFile {
  static constexpr Kind kKind = Kind::stat_file;
  using Reply = FileInfo;

  Location location;
  std::optional<WantedDetails> details;
};

struct FolderPage {
  std::vector<FileInfo> entries;
  bool more = false;
};

/// The entries whose names sort after `after`, up to `limit` and to what fits a frame.
struct ListFolder {
  static constexpr Kind kKind = Kind::list_folder;
  using Reply = FolderPage;

  Location location;
  std::string after;
  std::uint32_t limit = 0;
  std::optional<WantedDetails> details;
};

struct MoveFile {
  static constexpr Kind kKind = Kind::move_file;
  using Reply = Done;

  Location location;
  std::string to;
  /// The file is new content for `to`: a link there is followed, and the old file's owner stays.
  bool as_content = false;
  /// With `as_content`; otherwise the old file's mode stays too.
  std::optional<std::uint32_t> mode;
};

struct RemoveFile {
  static constexpr Kind kKind = Kind::remove_file;
  using Reply = Done;

  Location location;
  bool recursive = false;
};

struct WatchId {
  std::uint32_t number = 0;
};

struct StartWatch {
  static constexpr Kind kKind = Kind::start_watch;
  using Reply = WatchId;

  Location location;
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
