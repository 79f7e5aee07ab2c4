// A sparse file within an object.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/io/sparse.h"
#include "base/text/units.h"

namespace unclone::store {

/// A chunk holds the non-zero pages of one aligned window, and is the least that can be fetched.
inline constexpr std::uint64_t kWindowSize = 64 * kKiB;

struct Window {
  /// Its offset in the part, divided by kWindowSize.
  std::uint64_t number = 0;
  /// One bit for each page that the chunk holds.
  std::uint16_t pages = 0;
  /// The chunk's place in the manifest.
  std::uint32_t chunk = 0;
};

struct Part {
  std::string name;
  std::uint64_t size = 0;
  /// All that was added, zeros included: in order, with neighbours joined.
  std::vector<Extent> extents;
  /// Those that are not all zero, in order.
  std::vector<Window> windows;
};

}  // namespace unclone::store
