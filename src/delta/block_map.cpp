#include "delta/block_map.h"

#include <unistd.h>

#include <algorithm>

#include "base/text/text.h"
#include "delta/block_set.h"

namespace unclone::delta {
namespace {

constexpr std::string_view kFooter = "UNCLONE delta 1 ";

std::span<char> bytes_of(BlockSet::Page& page) {
  return {reinterpret_cast<char*>(page.data()), sizeof page};
}

std::uint64_t divide_up(std::uint64_t number, std::uint64_t by) {
  return (number + by - 1) / by;
}

Result<std::uint64_t> read_footer(const Fd& file) {
  const std::uint64_t length = TRY(file.size());
  std::array<char, kPageSize> page{};
  if (length >= kPageSize) TRY(file.read_at(length - kPageSize, page));
  const std::string_view footer(page.data(), page.size());
  std::optional<std::uint64_t> size;
  if (footer.starts_with(kFooter)) {
    size = parse_number<std::uint64_t>(footer.substr(0, footer.find('\n')).substr(kFooter.size()));
  }
  if (!size || *size > length || BlockMap::place(*size).end() + kPageSize != length)
    return fail(Fault::damaged, "{} is not a disk's delta, or is cut short", file.name());
  return *size;
}

}  // namespace

Extent BlockMap::place(std::uint64_t size) {
  return {divide_up(size, kPageSize) * kPageSize,
          divide_up(size, BlockSet::kSpanOfPage) * kPageSize};
}

Result<BlockMap> BlockMap::read(const Fd& file) {
  const std::uint64_t size = TRY(read_footer(file));
  const Extent bits = place(size);
  BlockSet blocks;
  for (std::uint64_t at = bits.offset; at < bits.end(); at += kPageSize) {
    // The map of a large disk is mostly holes.
    const off_t data = ::lseek(file.get(), static_cast<off_t>(at), SEEK_DATA);
    if (data < 0) return fail_errno("find the block map of {}", file.name());
    at = data / kPageSize * kPageSize;
    if (at < bits.end())
      TRY(file.read_at(at, bytes_of(blocks.pages[(at - bits.offset) / kPageSize])));
  }
  return BlockMap{size, blocks.within({0, size})};
}

Result<void> BlockMap::write(const Fd& file) const {
  TRY(add_to(file));
  std::string footer = fmt::format("{}{}\n", kFooter, size);
  footer.resize(kPageSize);
  return file.write_at(place(size).end(), footer);
}

Result<void> BlockMap::add_to(const Fd& file) const {
  BlockSet blocks;
  for (const Extent& run : overlap(held, Extents{{0, size}})) blocks.add(run);
  for (auto& [number, page] : blocks.pages) {
    const std::uint64_t at = place(size).offset + (number * kPageSize);
    BlockSet::Page before{};
    TRY(file.read_at(at, bytes_of(before)));
    std::ranges::transform(page, before, page.begin(), std::bit_or());
    if (page != before) TRY(file.write_at(at, {bytes_of(page).data(), sizeof page}));
  }
  return {};
}

}  // namespace unclone::delta
