// The files that a recipe copies or starts from: the host's own, or those that came with it.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/result.h"

namespace unclone::image {

/// A file, folder or link that is to be copied.
struct TreeEntry {
  std::string to;
  /// With the type's bits, as in st_mode.
  mode_t mode = 0;
  /// A file's path on the host, or a link's target.
  std::string source;
};

/// `from` and all below it, parents first, as it is to appear at `to`. Only `from` itself is
/// followed if it is a link.
Result<std::vector<TreeEntry>> list_tree(const Path& from, const Path& to);

/// Covers names, modes, targets and content.
Result<std::string> digest_tree(std::span<const TreeEntry> entries);

/// A relative path in its normal form, which is empty for ".". One with ".." in it is refused.
Result<Path> name_within(std::string_view path);

/// The files of a tar from a client, who is not trusted. Links and modes are only noted, and never
/// made on the host, so no path in the folder can lead out of it.
class RecipeFiles {
 public:
  /// Returns the next piece, which lasts until the next call. An empty one is the end.
  using Reader = std::function<Result<std::string_view>()>;

  static constexpr std::size_t kMostEntries = 200'000;
  /// Of a name, and of a link's target.
  static constexpr std::size_t kLongestName = 1024;
  /// Of all those together, as they are kept in memory.
  static constexpr std::size_t kMostNameBytes = std::size_t{64} << 20;

  /// Is told of bytes that are about to be kept on the disk and in memory, and may refuse them.
  using Meter = std::function<Result<void>(std::uint64_t disk, std::uint64_t memory)>;

  /// Into the empty `folder`. The files may hold `largest` bytes together. No data is no files.
  static Result<RecipeFiles> unpack(const Reader& read, const Path& folder, std::uint64_t largest,
                                    Meter meter = {});

  const Path& folder() const { return folder_; }
  /// The host's path of one of these files or folders.
  Result<Path> find(const Path& name) const;
  /// For a path in the folder: that of the entry which it is or links to. Empty if none was sent.
  Result<std::optional<Path>> follow(const Path& path) const;
  /// As `list_tree`, for a path from `find`.
  std::vector<TreeEntry> list(const Path& from, const Path& to) const;

 private:
  class Unpacker;
  struct Noted {
    mode_t mode = 0;
    std::string target;
  };

  explicit RecipeFiles(Path folder) : folder_(std::move(folder)) {}

  Path folder_;
  /// By name. As text, for a Path also holds each of its parts.
  std::map<std::string, Noted> entries_;
};

}  // namespace unclone::image
