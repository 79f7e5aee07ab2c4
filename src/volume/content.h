// A volume's files by their paths, for callers that have no sandbox.
//
// Guests may be changing the tree meanwhile. A link is followed only by reading it, and only while
// it leads to somewhere in the volume.
#pragma once

#include "volume/folder.h"
#include "wire/files.h"

namespace unclone::volume {

struct Entry {
  wire::FileInfo info;
  std::int64_t accessed_ms = 0;
  std::int64_t changed_ms = 0;
};

struct Creation {
  std::optional<std::uint32_t> mode;
  /// Missing folders are made, a file is replaced, and a folder may exist.
  bool force = true;
};

/// A file that nobody sees until it is finished. It counts in the quota from its first byte.
class NewFile {
 public:
  NewFile(const NewFile&) = delete;
  NewFile& operator=(const NewFile&) = delete;
  ~NewFile();

  Result<void> append(std::string_view data);
  /// It is durable when this returns.
  Result<Entry> finish();

 private:
  friend class Content;
  NewFile() = default;

  std::shared_ptr<Folder> folder_;
  Place partial_;
  Place target_;
  std::optional<NodeId> held_;
  Fd file_;
  std::uint64_t length_ = 0;
  mode_t mode_ = 0;
  bool replaces_ = false;
};

/// Paths are from the volume's top, with or without a leading slash.
class Content {
 public:
  /// `folder` was opened from `home`.
  Content(std::shared_ptr<Folder> folder, Path home)
      : folder_(std::move(folder)), home_(std::move(home)) {}

  Result<std::uint64_t> used() const { return TRY(folder_->usage()).bytes; }
  /// Of a link itself, unless the path ends in '/'.
  Result<Entry> describe(const std::string& path) const;
  /// By name.
  Result<std::vector<Entry>> list(const std::string& path, const std::string& after,
                                  std::size_t limit) const;
  Result<Fd> read(const std::string& path) const;

  Result<std::unique_ptr<NewFile>> write(const std::string& path, const Creation& how) const;
  Result<void> make_folder(const std::string& path, const Creation& how) const;
  /// Replaces a file or a link.
  Result<void> make_link(const std::string& path, const std::string& target) const;
  Result<void> set_mode(const std::string& path, std::uint32_t mode) const;
  Result<void> move(const std::string& path, const std::string& to) const;
  Result<void> remove(const std::string& path, bool recursive) const;

 private:
  struct Lookup {
    bool follows_last = false;
    bool makes_parents = false;
  };

  /// The names on a way to it that has no link. None for the top.
  Result<std::vector<std::string>> resolve(const std::string& path, Lookup how) const;
  Result<Fd> find(const std::string& path) const;
  Result<Place> locate(const std::string& path, Lookup how) const;
  Result<Place> place_of(std::span<const std::string> names) const;

  std::shared_ptr<Folder> folder_;
  Path home_;
};

}  // namespace unclone::volume
