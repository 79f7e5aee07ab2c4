// The pages that a search for a value needs to see.
//
// A copy lies within one page, or is made of pieces at the edges of pages that may lie anywhere. So
// whether a page can be a part of one depends on that page alone, and holds wherever it is laid.
// Such a page is a trace of the value.
#pragma once

#include "scan/issued/issued.h"
#include "scan/issued/page_edges.h"

namespace unclone::scan {

/// For each value, at least the pages that have a whole copy, or a piece that is not short.
Result<std::vector<Extents>> find_traces(const Image& image,
                                         std::span<const std::string_view> values);

/// Too many pages have a piece of a few bytes by chance, so those are sought only when needed.
struct ShortPiece {
  std::size_t secret = 0;
  Edge edge = Edge::start;
  Secret bytes;
};

/// The short pieces of every copy whose other pieces are all in `traces`.
Result<std::vector<ShortPiece>> needed_short_pieces(const Image& traces,
                                                    std::span<const std::string_view> values);

/// For each piece, the pages that have it.
Result<std::vector<Extents>> find_traces(const Image& image, std::span<const ShortPiece> pieces);

}  // namespace unclone::scan
