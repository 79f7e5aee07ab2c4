#include "delta/block_set.h"

#include <algorithm>
#include <bit>

namespace unclone::delta {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::uint64_t kBitsInWord = 64;
constexpr std::uint64_t kSpanOfWord = kBitsInWord * kPageSize;

void append_blocks(Extents& runs, std::uint64_t word, std::uint64_t offset, Extent range) {
  while (word != 0) {
    const int first = std::countr_zero(word);
    const int count = std::countr_one(word >> first);
    const std::uint64_t start = std::max(range.offset, offset + (first * kPageSize));
    const std::uint64_t end = std::min(range.end(), offset + ((first + count) * kPageSize));
    if (start < end) append_run(runs, {start, end - start});
    word &= word + (std::uint64_t{1} << first);
  }
}

}  // namespace

void BlockSet::add(Extent run) {
  if (run.length == 0) return;
  const std::uint64_t end = (run.end() + kPageSize - 1) / kPageSize;
  for (std::uint64_t block = run.offset / kPageSize; block < end;) {
    const std::uint64_t first = block % kBitsInWord;
    const std::uint64_t count = std::min(kBitsInWord - first, end - block);
    const std::uint64_t offset = block * kPageSize;
    pages[offset / kSpanOfPage].at(offset % kSpanOfPage / kSpanOfWord) |=
        (UINT64_MAX >> (kBitsInWord - count)) << first;
    block += count;
  }
}

Extents BlockSet::within(Extent range) const {
  Extents runs;
  for (auto page = pages.lower_bound(range.offset / kSpanOfPage); page != pages.end(); ++page) {
    const std::uint64_t start = page->first * kSpanOfPage;
    if (start >= range.end()) break;
    const std::uint64_t end = std::min(range.end(), start + kSpanOfPage);
    for (std::uint64_t at = std::max(start, range.offset - (range.offset % kSpanOfWord)); at < end;
         at += kSpanOfWord) {
      append_blocks(runs, page->second.at((at - start) / kSpanOfWord), at, range);
    }
  }
  return runs;
}

}  // namespace unclone::delta
