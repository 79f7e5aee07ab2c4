// What the daemon and the mapper's own program agree on. That program has no C library.
//
// A connection has one exchange. The mapper greets with kVersion once all earlier work is done, the
// daemon may send a Request, and the mapper replies with 0, or with an errno if nothing has
// changed.
#pragma once

#include <linux/filter.h>

#include <array>
#include <cstdint>

namespace unclone::vmm::mapper {

/// A VMM outlives its daemon, so this changes with the exchange.
inline constexpr std::int32_t kVersion = 1;

/// In the VMM.
enum Descriptor : std::uint8_t {
  /// Every VMM inherits its memory file as this one.
  kMemory = 6,
  kProgram = 20,
  kListener = 21,
  kUserfaultfd = 22,
};

template <class Item, std::size_t kMost>
struct List {
  static constexpr std::size_t kCapacity = kMost;

  const Item* begin() const { return items.data(); }
  const Item* end() const { return items.data() + (count < kMost ? count : kMost); }

  std::uint64_t count = 0;
  std::array<Item, kMost> items{};
};

/// Addresses in the VMM.
struct Range {
  std::uint64_t start = 0;
  std::uint64_t length = 0;
};

/// Says where the guest's memory is. If a descriptor comes with it, that is the new image.
struct Request {
  /// They follow each other in the memory file.
  List<Range, 3> regions;
  /// All that the VMM has of its memory file.
  List<std::int32_t, 8> descriptors;
  /// Whole mappings of the old memory, which are freed only after the reply.
  List<Range, 1000> bulk;
};

using Filter = List<sock_filter, 96>;

/// It lies in the program's file, on the page after the code.
struct Setup {
  /// For every thread of the VMM.
  Filter shared_filter;
  /// For the mapper alone. It may be empty.
  Filter own_filter;
  /// The shared filter hands it the holes that the VMM punches.
  bool takes_holes = false;
  bool advises_huge_pages = false;
};

/// The program's room after its code: the Setup, its variables and its stack.
inline constexpr std::uint64_t kDataSize = 32 << 10;

/// The VMM's main thread stands still in a handler of this signal while the memory changes.
inline constexpr int kHoldSignal = 63;

}  // namespace unclone::vmm::mapper
