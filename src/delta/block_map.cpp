#include "delta/block_map.h"

#include <array>

#include "base/text/text.h"
#include "base/text/units.h"

namespace unclone::delta {
namespace {

constexpr std::string_view kFooter = "UNCLONE delta 1 ";
/// The part of a disk that one page of the map is for.
constexpr std::uint64_t kSpanOfPage = kPageSize * 8 * kPageSize;

using Page = std::array<char, kPageSize>;

std::uint64_t divide_up(std::uint64_t number, std::uint64_t by) {
  return (number + by - 1) / by;
}

Result<std::uint64_t> read_footer(const Fd& file) {
  const std::uint64_t length = TRY(file.size());
  Page page{};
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
  return {divide_up(size, kPageSize) * kPageSize, divide_up(size, kSpanOfPage) * kPageSize};
}

Result<BlockMap> BlockMap::read(const Fd& file) {
  BlockMap map{TRY(read_footer(file))};
  const Extent bits = place(map.size);
  Page page{};
  for (std::uint64_t at = 0; at < bits.length; at += kPageSize) {
    TRY(file.read_at(bits.offset + at, page));
    if (is_all_zero({page.data(), page.size()})) continue;
    for (std::uint64_t block = at * 8; const char byte : page) {
      for (unsigned rest = static_cast<unsigned char>(byte), bit = 0; rest != 0; rest >>= 1U, ++bit)
        if ((rest & 1U) != 0) append_run(map.held, {(block + bit) * kPageSize, kPageSize});
      block += 8;
    }
  }
  map.held = overlap(map.held, Extents{{0, map.size}});
  return map;
}

Result<void> BlockMap::write(const Fd& file) const {
  const Extent bits = place(size);
  std::string map(bits.length, '\0');
  for (const Extent& run : held) {
    const std::uint64_t end = divide_up(std::min(run.end(), size), kPageSize);
    for (std::uint64_t block = run.offset / kPageSize; block < end; ++block)
      map[block / 8] =
          static_cast<char>(static_cast<unsigned char>(map[block / 8]) | (1U << (block % 8)));
  }
  TRY(for_each_nonzero(bits.offset, map, std::bind_front(&Fd::write_at, &file)));
  std::string footer = fmt::format("{}{}\n", kFooter, size);
  footer.resize(kPageSize);
  return file.write_at(bits.end(), footer);
}

}  // namespace unclone::delta
