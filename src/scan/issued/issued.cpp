#include "scan/issued/issued.h"

#include <deque>

#include "base/io/wait.h"
#include "base/process/parallel.h"
#include "base/text/unicode.h"
#include "base/text/units.h"
#include "scan/issued/page_edges.h"
#include "scan/issued/whole_copies.h"

namespace unclone::scan {
namespace {

/// The pieces of `bytes`, if a page ends with the first `head` of them and others go on from there.
std::vector<Extent> find_pieces(std::string_view bytes, std::size_t head, PageEdges& ends,
                                PageEdges& starts) {
  std::vector<Extent> pieces;
  for (std::size_t at = 0; at < bytes.size();) {
    const std::string_view piece = bytes.substr(at, at == 0 ? head : kPageSize);
    if (const auto offset = (at == 0 ? ends : starts).find(piece)) {
      pieces.push_back({*offset, piece.size()});
    } else if (!is_all_zero(piece)) {  // A page of zeros is a hole, which no index lists.
      return {};
    }
    at += piece.size();
  }
  return pieces;
}

void add_hits(const Form& form, std::span<const std::uint64_t> whole, PageEdges& ends,
              PageEdges& starts, std::vector<Hit>& hits) {
  for (const std::uint64_t offset : whole) {
    hits.push_back({form.secret(), form.encoding(), {{offset, form.size()}}});
  }
  const Wiped<char> opening = form.bytes(0, kPageSize + 8);
  const auto possible = [](const PageEdges& edges, std::string_view word) {
    return edges.may_have(word) || is_all_zero(word);
  };
  Wiped<char> bytes;
  std::size_t count = whole.size();
  const std::size_t longest = std::min<std::size_t>(form.size() - 1, kPageSize);
  for (std::size_t head = 1; head <= longest && count < kMostHitsPerForm; ++head) {
    const std::size_t word = std::min<std::size_t>(head, 8);
    if (!possible(starts, text_of(opening).substr(head, 8)) ||
        !possible(ends, text_of(opening).substr(head - word, word))) {
      continue;
    }
    // A whole copy that crosses a page boundary would be found a second time.
    const auto cut_here = [&](std::uint64_t offset) { return (offset + head) % kPageSize == 0; };
    if (std::ranges::any_of(whole, cut_here)) continue;
    if (bytes.empty()) bytes = form.bytes(0, form.size());
    std::vector<Extent> pieces = find_pieces(text_of(bytes), head, ends, starts);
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

Result<std::vector<Hit>> find_issued(const Image& image, std::span<const std::string_view> values) {
  std::deque<Secret> readings;
  std::vector<Form> forms;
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
  std::vector<Hit> hits;
  if (forms.empty()) return hits;

  const auto whole = TRY(find_whole_copies(image, forms));
  std::optional<PageEdges> ends;
  std::optional<PageEdges> starts;
  const std::size_t threads = image.data_size() > kMiB ? search_threads() : 1;
  TRY(in_parallel(2, threads, [&](std::size_t which) -> Result<void> {
    (which == 0 ? ends : starts).emplace(image, which == 0 ? Edge::end : Edge::start);
    return {};
  }));
  for (std::size_t index = 0; index < forms.size(); ++index) {
    TRY(check_interrupted());
    add_hits(forms[index], whole[index], *ends, *starts, hits);
  }
  return hits;
}

}  // namespace unclone::scan
