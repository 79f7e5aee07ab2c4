// An index of how an image's pages start, or of how they end.
#pragma once

#include <array>
#include <optional>
#include <set>

#include "scan/image.h"
#include "scan/issued/word_filter.h"

namespace unclone::scan {

enum class Edge : std::uint8_t { start, end };

struct EdgePiece {
  Edge edge;
  std::string_view bytes;
};

/// The pieces of `bytes`, if a page ends with the first `head` of them and others go on from there.
std::vector<EdgePiece> cut_at_pages(std::string_view bytes, std::size_t head);

class PageEdges {
 public:
  /// The image must outlive the index.
  PageEdges(const Image& image, Edge edge);

  /// A quick no for most pieces. It reads at most eight bytes at the piece's edge.
  bool may_have(std::string_view piece) const;
  /// Where `piece`, of at most a page, lies at this edge of some page. However alike the pages
  /// are, this compares only a logarithmic number of them.
  std::optional<std::uint64_t> find(std::string_view piece);
  /// Every such place, in no order.
  std::vector<std::uint64_t> find_all(std::string_view piece, std::size_t most = SIZE_MAX);

 private:
  struct Page {
    std::uint64_t key;
    std::uint64_t offset;
    const char* bytes;
  };

  std::string_view outer(const Page& page, std::size_t size) const;
  /// Eight bytes at `depth` from the edge, the outermost most significant, filled up with zeros.
  std::uint64_t word_at(std::string_view bytes, std::size_t depth) const;
  std::strong_ordering compare(std::string_view left, std::string_view right) const;

  Edge edge_;
  /// Ordered by key. Pages with one key are ordered by content when first asked for.
  Wiped<Page> pages_;
  std::set<std::size_t> ordered_runs_;
  /// Copies of the pages that no one region holds.
  std::vector<Wiped<char>> assembled_;
  WordFilter filter_;
};

class BothEdges {
 public:
  static Result<BothEdges> of(const Image& image);

  PageEdges& at(Edge edge) { return edges_.at(static_cast<std::size_t>(edge)).value(); }

 private:
  std::array<std::optional<PageEdges>, 2> edges_;
};

}  // namespace unclone::scan
