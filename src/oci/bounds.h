// The fixed limits on an image. Its size is limited by Access::largest.
#pragma once

#include "base/text/units.h"

namespace unclone::oci {

/// For an index, a manifest or a configuration.
inline constexpr std::size_t kLargestJson = 4 * kMiB;
inline constexpr int kDeepestJson = 32;
inline constexpr int kDeepestIndex = 4;
inline constexpr std::size_t kMostLayers = 256;
/// In the tar that holds a layout, or that `docker save` wrote.
inline constexpr std::size_t kMostArchiveMembers = 20'000;

/// In all layers together, with the folders that they imply.
inline constexpr std::size_t kMostEntries = 2'000'000;
/// The names, link targets and extended attributes of all layers, which are held in memory.
inline constexpr std::uint64_t kMostEntryText = 512 * kMiB;
/// With the two above, flattening one image may take about 1 GiB of this process's memory.
inline constexpr std::ptrdiff_t kMostFlattenings = 2;
/// All that a tar says about one member, with its map of holes.
inline constexpr std::size_t kLargestHeader = 4 * kMiB;
inline constexpr std::size_t kLongestPath = 4095;
inline constexpr std::size_t kLongestName = 255;
inline constexpr std::size_t kDeepestPath = 256;
/// The symbolic links on the way to one entry.
inline constexpr int kMostLinksFollowed = 40;
inline constexpr std::uint32_t kMostHardLinks = 65'000;
/// One file's extended attributes, each counted 24 bytes longer. ext4 keeps them in one block.
inline constexpr std::size_t kLargestAttributes = 4000;

inline Failure past_size_limit(std::uint64_t largest) {
  return fail(Fault::too_large, "the image is larger than the limit of {}", format_size(largest));
}

}  // namespace unclone::oci
