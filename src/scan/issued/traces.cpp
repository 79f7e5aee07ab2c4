#include "scan/issued/traces.h"

#include "base/io/wait.h"
#include "base/text/units.h"
#include "scan/issued/whole_copies.h"

namespace unclone::scan {
namespace {

constexpr std::size_t kLongestShortPiece = 3;
/// With more than this, all pages count as traces, which is only slower.
constexpr std::size_t kMostPlaces = std::size_t{1} << 16;

Extents pages_at(std::vector<std::uint64_t> offsets) {
  for (std::uint64_t& offset : offsets) offset -= offset % kPageSize;
  std::ranges::sort(offsets);
  Extents pages;
  for (const std::uint64_t offset : offsets) {
    if (pages.empty() || pages.back().end() <= offset) append_run(pages, {offset, kPageSize});
  }
  return pages;
}

void add_long_pieces(const Form& form, BothEdges& edges, std::vector<std::uint64_t>& places) {
  const auto add = [&](Edge edge, std::string_view piece) {
    if (places.size() >= kMostPlaces || !edges.at(edge).may_have(piece) || is_all_zero(piece))
      return;
    std::ranges::copy(edges.at(edge).find_all(piece, kMostPlaces), std::back_inserter(places));
  };
  const Wiped<char> whole = form.bytes(0, form.size());
  const std::string_view bytes = text_of(whole);
  for (std::size_t cut = 1; cut < bytes.size(); ++cut) {
    if (cut > kLongestShortPiece && cut <= kPageSize) add(Edge::end, bytes.substr(0, cut));
    if (bytes.size() - cut > kLongestShortPiece) add(Edge::start, bytes.substr(cut, kPageSize));
  }
}

/// Those that make the first piece or the last one short.
std::set<std::size_t> heads_with_short_piece(const Form& form) {
  std::set<std::size_t> heads;
  for (std::size_t size = 1; size <= kLongestShortPiece; ++size)
    heads.insert({size, ((form.size() - size - 1) % kPageSize) + 1});
  return heads;
}

}  // namespace

Result<std::vector<Extents>> find_traces(const Image& image,
                                         std::span<const std::string_view> values) {
  const Extents all = {{0, UINT64_MAX}};
  const SoughtForms sought(values);
  const auto whole = find_whole_copies(image, sought.forms, kMostPlaces);
  if (!whole && whole.error().fault == Fault::refused) return std::vector(values.size(), all);
  if (!whole) return Failure(whole.error());

  BothEdges edges = TRY(BothEdges::of(image));
  std::vector<std::vector<std::uint64_t>> places(values.size());
  for (std::size_t index = 0; const Form& form : sought.forms) {
    TRY(check_interrupted());
    // A copy that goes on into the next page is one of pieces too.
    std::ranges::copy((*whole)[index++], std::back_inserter(places[form.secret()]));
    add_long_pieces(form, edges, places[form.secret()]);
  }
  std::vector<Extents> traces;
  traces.reserve(places.size());
  for (const auto& own : places) traces.push_back(own.size() < kMostPlaces ? pages_at(own) : all);
  return traces;
}

Result<std::vector<ShortPiece>> needed_short_pieces(const Image& traces,
                                                    std::span<const std::string_view> values) {
  BothEdges edges = TRY(BothEdges::of(traces));
  const auto is_missing = [&](const EdgePiece& piece) {
    return piece.bytes.size() > kLongestShortPiece && !is_all_zero(piece.bytes) &&
           !edges.at(piece.edge).find(piece.bytes);
  };
  const SoughtForms sought(values);
  std::vector<ShortPiece> needed;
  for (const Form& form : sought.forms) {
    const Wiped<char> whole = form.bytes(0, form.size());
    for (const std::size_t head : heads_with_short_piece(form)) {
      const std::vector<EdgePiece> pieces = cut_at_pages(text_of(whole), head);
      if (std::ranges::any_of(pieces, is_missing)) continue;
      for (const auto& [edge, bytes] : pieces) {
        if (bytes.size() <= kLongestShortPiece && !is_all_zero(bytes))
          needed.push_back({form.secret(), edge, Secret(bytes)});
      }
    }
  }
  return needed;
}

Result<std::vector<Extents>> find_traces(const Image& image, std::span<const ShortPiece> pieces) {
  BothEdges edges = TRY(BothEdges::of(image));
  std::vector<Extents> traces;
  traces.reserve(pieces.size());
  for (const ShortPiece& piece : pieces)
    traces.push_back(pages_at(edges.at(piece.edge).find_all(piece.bytes.reveal())));
  return traces;
}

}  // namespace unclone::scan
