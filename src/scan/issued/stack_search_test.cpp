#include "scan/issued/stack_search.h"

#include <map>
#include <random>
#include <set>

#include "base/text/text.h"
#include "base/text/units.h"
#include "delta/merge.h"
#include "support/stacks.h"

namespace unclone::scan {
namespace {

/// Makes a stack as a guest would: it writes pages, which each capture turns into a delta.
class History {
 public:
  static constexpr std::size_t kPages = 24;

  explicit History(std::uint32_t seed) : random_(seed) {}

  std::size_t below(std::size_t limit) { return random_() % limit; }

  std::string letters(std::size_t count) {
    std::string text(count, '\0');
    for (char& letter : text) letter = static_cast<char>('a' + below(26));
    return text;
  }

  void write(std::size_t page, std::size_t at, std::string_view bytes) {
    content_.replace((page * kPageSize) + at, bytes.size(), bytes);
    written_.insert(page);
  }

  void fill(std::size_t page, char byte) { write(page, 0, std::string(kPageSize, byte)); }

  void capture() {
    delta::Delta delta = must(delta::Delta::in_memory(content_.size()));
    Extents held;
    for (const std::size_t page : std::exchange(written_, {})) {
      append_run(held, {page * kPageSize, kPageSize});
      must(for_each_nonzero(page * kPageSize,
                            std::string_view(content_).substr(page * kPageSize, kPageSize),
                            std::bind_front(&Fd::write_at, &delta.file)));
    }
    stack.deltas.push_back(must(std::move(delta).finish(held)));
  }

  void merge(std::size_t first, std::size_t end) {
    stack = must(delta::merge(stack, first, end, delta::Delta::in_memory));
  }

  void go_back_to(delta::Stack earlier) {
    stack = std::move(earlier);
    content_ = content_of(stack);
    written_.clear();
  }

  StackFindings search(std::span<const std::string_view> values, std::string_view tenant = "a") {
    return must(search_stack(sources_of(stack), values, known_, tenant));
  }

  delta::Stack stack;

 private:
  std::mt19937 random_;
  std::string content_ = std::string(kPages * kPageSize, '\0');
  std::set<std::size_t> written_;
  KnownTraces known_;
};

using FoundForms = std::set<std::pair<std::size_t, int>>;

FoundForms forms_in(std::span<const Hit> hits) {
  FoundForms forms;
  for (const Hit& hit : hits) forms.emplace(hit.secret, static_cast<int>(hit.encoding));
  return forms;
}

FoundForms by_whole_search(std::string_view content, std::span<const std::string_view> values) {
  return forms_in(must(find_issued(Image({{0, content}}), values)));
}

std::string every_page_of(const delta::Stack& stack) {
  std::string pages;
  for (const auto& delta : stack.deltas) pages += content_of({{delta}});
  return pages;
}

/// Often with a short piece, with its pages apart, or with a capture or a gap between its pieces.
void plant_copy(History& history, std::string_view value) {
  const std::vector<Form> forms = Form::all_of(0, value);
  const Form& form = forms[history.below(2) * history.below(forms.size())];
  const Wiped<char> whole = form.bytes(0, form.size());
  const std::string_view bytes = text_of(whole);
  std::size_t page = history.below(History::kPages);
  if (bytes.size() < kPageSize && history.below(3) == 0)
    return history.write(page, history.below(kPageSize - bytes.size() + 1), bytes);
  const std::size_t few = 1 + history.below(5);
  const std::array<std::size_t, 3> heads = {
      few, ((bytes.size() - few - 1) % kPageSize) + 1,
      1 + history.below(std::min<std::size_t>(bytes.size() - 1, kPageSize))};
  const std::size_t head = heads.at(history.below(heads.size()));
  const bool is_scattered = history.below(2) == 0;
  history.write(page, kPageSize - head, bytes.substr(0, head));
  for (std::size_t at = head; at < bytes.size(); at += kPageSize) {
    if (history.below(4) == 0) history.capture();
    page = (is_scattered ? history.below(History::kPages) : page + 1) % History::kPages;
    if (history.below(8) != 0) history.write(page, 0, bytes.substr(at, kPageSize));
  }
}

void change_at_random(History& history, std::span<const std::string_view> values) {
  if (history.below(2) == 0) plant_copy(history, values[history.below(values.size())]);
  for (std::size_t count = history.below(10); count > 0; --count)
    history.fill(history.below(History::kPages), history.below(2) == 0 ? '\0' : '#');
  history.capture();
  if (history.below(4) != 0) return;
  const std::size_t first = history.below(history.stack.deltas.size());
  history.merge(first, first + 1 + history.below(history.stack.deltas.size() - first));
}

TEST(StackSearch, FindsWhatAWholeSearchFindsAndNamesWhatHidesACopy) {
  std::map<std::string, int> seen;
  const auto agrees = [&](std::uint32_t seed) {
    History history(seed);
    // The rare ones are slow to search for: zeros, which holes supply, and more than a page.
    const std::array owned = {
        history.letters(8 + history.below(4)),
        history.letters(2) + (history.below(16) == 0 ? std::string(6, '\0') : "-kind-") + "\xff",
        history.letters(history.below(16) == 0 ? 4090 + history.below(16) : 40)};
    const std::vector<std::string_view> all(owned.begin(), owned.end());
    std::vector<delta::Stack> checkpoints;
    for (int step = 0; step < 8; ++step) {
      if (step > 0 && history.below(6) == 0)
        history.go_back_to(checkpoints[history.below(checkpoints.size())]);
      change_at_random(history, all);
      checkpoints.push_back(history.stack);
      const auto values = std::span(all).subspan(history.below(4) / 3);
      const StackFindings found = history.search(values);
      const FoundForms expected = by_whole_search(content_of(history.stack), values);
      RC_ASSERT(forms_in(found.hits) == expected);
      ++seen[expected.empty() ? "clean" : "hit"];

      const std::size_t value = history.below(values.size());
      if (std::ranges::count(found.hits, value, &Hit::secret) > 0) continue;
      const auto is_anywhere = [&] {
        return !by_whole_search(every_page_of(history.stack), values.subspan(value, 1)).empty();
      };
      RC_ASSERT(is_anywhere() == !found.hiding[value].empty());
      if (found.hiding[value].empty()) continue;
      ++seen["hidden"];
      for (const std::size_t source : found.hiding[value]) history.merge(source, source + 1);
      RC_ASSERT(!is_anywhere());
    }
  };
  check_property(agrees, 50);
  for (const char* const kind : {"clean", "hit", "hidden"}) EXPECT_GT(seen[kind], 10) << kind;
}

TEST(StackSearch, ReadsAPageOnceForEachValueAndTenant) {
  const std::array<std::string_view, 2> values = {"a value that is kept", "one that comes later"};
  const auto first = std::span(values).first(1);
  History history(1);
  for (std::size_t page = 0; page < History::kPages; ++page) history.fill(page, '#');
  history.write(3, 100, values[0]);
  history.capture();
  constexpr std::uint64_t kAll = History::kPages * kPageSize;
  EXPECT_EQ(history.search(first).searched, kAll);

  history.fill(5, '.');
  history.capture();
  EXPECT_EQ(history.search(first).searched, kPageSize);
  history.fill(6, '.');
  history.capture();
  history.merge(0, 3);
  const StackFindings merged = history.search(first);
  EXPECT_EQ(merged.searched, kPageSize);
  EXPECT_EQ(merged.hits.at(0).pieces.at(0).offset, (3 * kPageSize) + 100);

  EXPECT_EQ(history.search(values).searched, kAll);
  EXPECT_EQ(history.search(values).searched, 0);
  EXPECT_EQ(history.search(values, "another").searched, kAll);
}

TEST(StackSearch, AFloodOfNearCopiesIsRefusedAsByAWholeSearch) {
  History history(1);
  for (std::size_t page = 0; page < History::kPages; ++page) history.fill(page, 'a');
  history.capture();
  const std::string value = std::string(60000, 'a') + "b";
  const std::array<std::string_view, 1> values{value};
  KnownTraces known;
  EXPECT_THAT(complaint(search_stack(sources_of(history.stack), values, known, "a")),
              HasSubstr("near copies"));
}

}  // namespace
}  // namespace unclone::scan
