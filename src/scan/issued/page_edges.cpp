#include "scan/issued/page_edges.h"

#include <endian.h>

#include "base/process/parallel.h"
#include "base/text/units.h"

namespace unclone::scan {

std::vector<EdgePiece> cut_at_pages(std::string_view bytes, std::size_t head) {
  std::vector<EdgePiece> pieces = {{Edge::end, bytes.substr(0, head)}};
  for (std::size_t at = head; at < bytes.size(); at += kPageSize)
    pieces.push_back({Edge::start, bytes.substr(at, kPageSize)});
  return pieces;
}

PageEdges::PageEdges(const Image& image, Edge edge)
    : edge_(edge), filter_(image.data_size() / kPageSize) {
  pages_.reserve((image.data_size() / kPageSize) + 1);
  std::uint64_t at = 0;
  for (const Region& region : image.regions()) {
    for (at = std::max(at, region.offset / kPageSize * kPageSize); at < region.end();
         at += kPageSize) {
      const std::string_view page =
          at >= region.offset && at + kPageSize <= region.end()
              ? region.bytes.substr(at - region.offset, kPageSize)
              : image.view({at, kPageSize}, assembled_.emplace_back(kPageSize));
      pages_.push_back({word_at(page, 0), at, page.data()});
    }
  }
  for (const Page& page : pages_) filter_.add(page.key);
  std::ranges::sort(pages_, {}, &Page::key);
}

std::string_view PageEdges::outer(const Page& page, std::size_t size) const {
  return {page.bytes + (edge_ == Edge::start ? 0 : kPageSize - size), size};
}

std::uint64_t PageEdges::word_at(std::string_view bytes, std::size_t depth) const {
  if (depth + 8 <= bytes.size()) {
    return edge_ == Edge::start ? be64toh(load<std::uint64_t>(&bytes[depth]))
                                : le64toh(load<std::uint64_t>(&bytes[bytes.size() - depth - 8]));
  }
  std::uint64_t word = 0;
  for (std::size_t at = depth; at < bytes.size(); ++at) {
    const char byte = bytes[edge_ == Edge::start ? at : bytes.size() - 1 - at];
    word |= std::uint64_t{static_cast<unsigned char>(byte)} << (56 - (8 * (at - depth)));
  }
  return word;
}

std::strong_ordering PageEdges::compare(std::string_view left, std::string_view right) const {
  if (edge_ == Edge::start) return left.compare(right) <=> 0;
  if (left == right) return std::strong_ordering::equal;
  std::size_t depth = 0;
  while (word_at(left, depth) == word_at(right, depth)) depth += 8;
  return word_at(left, depth) <=> word_at(right, depth);
}

bool PageEdges::may_have(std::string_view piece) const {
  return piece.size() < 8 || filter_.may_hold(word_at(piece, 0));
}

std::optional<std::uint64_t> PageEdges::find(std::string_view piece) {
  const std::vector<std::uint64_t> first = find_all(piece, 1);
  return first.empty() ? std::nullopt : std::optional(first.front());
}

std::vector<std::uint64_t> PageEdges::find_all(std::string_view piece, std::size_t most) {
  const std::uint64_t key = word_at(piece, 0);
  auto found = std::ranges::lower_bound(pages_, key, {}, &Page::key);
  if (piece.size() > 8 && found != pages_.end() && found->key == key) {
    const auto last = std::ranges::upper_bound(pages_, key, {}, &Page::key);
    if (ordered_runs_.insert(found - pages_.begin()).second) {
      std::sort(found, last, [&](const Page& left, const Page& right) {
        return std::is_lt(compare(outer(left, kPageSize), outer(right, kPageSize)));
      });
    }
    found = std::partition_point(found, last, [&](const Page& page) {
      return std::is_lt(compare(outer(page, piece.size()), piece));
    });
  }
  std::vector<std::uint64_t> offsets;
  for (; offsets.size() < most && found != pages_.end() && outer(*found, piece.size()) == piece;
       ++found) {
    offsets.push_back(found->offset + (edge_ == Edge::start ? 0 : kPageSize - piece.size()));
  }
  return offsets;
}

Result<BothEdges> BothEdges::of(const Image& image) {
  BothEdges both;
  const std::size_t threads = image.data_size() > 16 * kMiB ? search_threads() : 1;
  TRY(in_parallel(both.edges_.size(), threads, [&](std::size_t which) -> Result<void> {
    both.edges_.at(which).emplace(image, static_cast<Edge>(which));
    return {};
  }));
  return both;
}

}  // namespace unclone::scan
