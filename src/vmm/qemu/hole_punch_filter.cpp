#include "vmm/qemu/hole_punch_filter.h"

#include <fcntl.h>

#include <algorithm>
#include <bit>

#include "base/text/units.h"
#include "jail/rules.h"

namespace unclone::vmm::qemu {
namespace {

/// The guest reports free blocks of this size or twice it, each aligned to its own size.
constexpr std::uint64_t kSmallestReport = 2 * kMiB;
/// A filter is limited in length, and compiling one takes time.
constexpr std::size_t kMostBlocks = 48;

/// The largest blocks within the holes that are a power of two in size, and aligned to it.
std::vector<Extent> blocks_in_holes(const VerifiedImage& image) {
  std::vector<Extent> blocks;
  const auto add_hole = [&](std::uint64_t start, std::uint64_t end) {
    start = (start + kSmallestReport - 1) / kSmallestReport * kSmallestReport;
    for (; start + kSmallestReport <= end; start = blocks.back().end()) {
      const std::uint64_t fits = std::bit_floor(end - start);
      blocks.push_back({start, start == 0 ? fits : std::min(fits, start & -start)});
    }
  };
  std::uint64_t start = 0;
  for (const Extent& data : image.data()) add_hole(std::exchange(start, data.end()), data.offset);
  add_hole(start, image.size());
  std::ranges::sort(blocks, std::greater(), &Extent::length);
  blocks.resize(std::min(blocks.size(), kMostBlocks));
  return blocks;
}

}  // namespace

Result<std::string> make_hole_punch_filter(const VerifiedImage& image) {
  jail::Rules rules(SCMP_ACT_ALLOW);
  for (const Extent& block : blocks_in_holes(image)) {
    rules.add(jail::kFakeSuccess, SCMP_SYS(fallocate),
              {jail::bits_are(1, FALLOC_FL_PUNCH_HOLE, FALLOC_FL_PUNCH_HOLE),
               jail::bits_are(2, -block.length, block.offset),
               {3, SCMP_CMP_LE, std::min(block.length, 2 * kSmallestReport), 0}});
  }
  return rules.compile();
}

}  // namespace unclone::vmm::qemu
