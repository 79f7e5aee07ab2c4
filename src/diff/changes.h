// What is asked of a comparison of two states of a guest's files, and what it finds.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace unclone::diff {

inline constexpr std::size_t kMostChanges = 500'000;
/// Of all their paths together.
inline constexpr std::size_t kMostPathBytes = std::size_t{64} << 20;
inline constexpr std::size_t kDeepestFolder = 1000;

/// Which files count.
struct Scope {
  /// That file or folder, as an absolute path without a slash at its end. Empty for all.
  std::string path;
  /// Where something else is mounted.
  std::vector<std::string> mounts;
  std::size_t most = kMostChanges;
};

enum class ChangeKind : std::uint8_t { added, changed, removed };
constexpr std::array<std::string_view, 3> names_of(ChangeKind /*any*/) {
  return {"added", "changed", "removed"};
}

struct Change {
  /// Any bytes.
  std::string path;
  ChangeKind kind = ChangeKind::added;
  /// As it is now, or as it was if it has been removed.
  std::uint32_t mode = 0;
  std::uint64_t size = 0;
};

struct Changes {
  /// In the order of their paths' bytes.
  std::vector<Change> items;
  /// There are more.
  bool truncated = false;
};

}  // namespace unclone::diff
