#include "scan/issued/issued.h"

#include "base/io/wait.h"
#include "base/text/unicode.h"
#include "base/text/units.h"
#include "scan/issued/page_edges.h"
#include "scan/issued/whole_copies.h"

namespace unclone::scan {
namespace {

/// Where they lie, if all of them are there.
std::vector<Extent> find_pieces(std::span<const EdgePiece> pieces, BothEdges& edges) {
  std::vector<Extent> places;
  for (const auto& [edge, bytes] : pieces) {
    if (const auto offset = edges.at(edge).find(bytes)) {
      places.push_back({*offset, bytes.size()});
    } else if (!is_all_zero(bytes)) {  // A page of zeros is a hole, which no index lists.
      return {};
    }
  }
  return places;
}

void add_hits(const Form& form, std::span<const std::uint64_t> whole, BothEdges& edges,
              std::vector<Hit>& hits) {
  for (const std::uint64_t offset : whole) {
    hits.push_back({form.secret(), form.encoding(), {{offset, form.size()}}});
  }
  const Wiped<char> opening = form.bytes(0, kPageSize + 8);
  const auto possible = [&](Edge edge, std::string_view word) {
    return edges.at(edge).may_have(word) || is_all_zero(word);
  };
  Wiped<char> bytes;
  std::size_t count = whole.size();
  const std::size_t longest = std::min<std::size_t>(form.size() - 1, kPageSize);
  for (std::size_t head = 1; head <= longest && count < kMostHitsPerForm; ++head) {
    const std::size_t word = std::min<std::size_t>(head, 8);
    if (!possible(Edge::start, text_of(opening).substr(head, 8)) ||
        !possible(Edge::end, text_of(opening).substr(head - word, word))) {
      continue;
    }
    // A whole copy that crosses a page boundary would be found a second time.
    const auto cut_here = [&](std::uint64_t offset) { return (offset + head) % kPageSize == 0; };
    if (std::ranges::any_of(whole, cut_here)) continue;
    if (bytes.empty()) bytes = form.bytes(0, form.size());
    std::vector<Extent> pieces = find_pieces(cut_at_pages(text_of(bytes), head), edges);
    if (pieces.empty()) continue;
    hits.push_back({form.secret(), form.encoding(), std::move(pieces)});
    ++count;
  }
}

}  // namespace

Secret read_as_text(std::string_view value) {
  std::string text = decode_text(value).value_or(std::string(value));
  const Secret decoded = Secret::take(text);
  text.clear();
  for (const char byte : without_white_space(decoded.reveal())) {
    if (byte == '\n' && text.ends_with('\r')) text.pop_back();
    text += byte;
  }
  return Secret::take(text);
}

bool is_searchable(std::string_view value) {
  return without_white_space(value).size() >= kShortestValue &&
         read_as_text(value).reveal().size() >= kShortestValue;
}

SoughtForms::SoughtForms(std::span<const std::string_view> values) {
  for (std::size_t secret = 0; secret < values.size(); ++secret) {
    std::vector<std::string_view> added;
    std::string decoded = decode_text(values[secret]).value_or("");
    for (const std::string_view reading :
         {values[secret], readings.emplace_back(Secret::take(decoded)).reveal(),
          readings.emplace_back(read_as_text(values[secret])).reveal()}) {
      const std::string_view value = without_white_space(reading);
      if (value.size() < kShortestValue || std::ranges::count(added, value) != 0) continue;
      added.push_back(value);
      std::ranges::move(Form::all_of(secret, value), std::back_inserter(forms));
    }
  }
}

Result<std::vector<Hit>> find_issued(const Image& image, std::span<const std::string_view> values) {
  const SoughtForms sought(values);
  std::vector<Hit> hits;
  if (sought.forms.empty()) return hits;

  const auto whole = TRY(find_whole_copies(image, sought.forms, kMostHitsPerForm));
  BothEdges edges = TRY(BothEdges::of(image));
  for (std::size_t index = 0; index < sought.forms.size(); ++index) {
    TRY(check_interrupted());
    add_hits(sought.forms[index], whole[index], edges, hits);
  }
  return hits;
}

}  // namespace unclone::scan
