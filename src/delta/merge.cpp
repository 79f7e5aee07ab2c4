#include "delta/merge.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "base/text/units.h"

namespace unclone::delta {
namespace {

struct Range {
  std::size_t first = 0;
  std::size_t end = 0;
};

/// Neighbours of which none is much larger than the rest: the fewest, and of those the highest.
std::optional<Range> choose_neighbours(std::span<const std::uint64_t> sizes) {
  constexpr std::size_t kFewest = 8;
  /// A merge that takes longer than a capture waits until the stack is deep.
  constexpr std::uint64_t kQuick = 256 * kMiB;
  constexpr std::size_t kFewestIfSlow = 32;
  for (std::size_t count = kFewest; count <= sizes.size(); ++count) {
    for (std::size_t end = sizes.size(); end >= count; --end) {
      const std::span<const std::uint64_t> some = sizes.subspan(end - count, count);
      const std::uint64_t total = std::reduce(some.begin(), some.end());
      if (4 * std::ranges::max(some) <= total && (total <= kQuick || count >= kFewestIfSlow))
        return Range{end - count, end};
    }
  }
  return std::nullopt;
}

/// For each delta, the bytes of its data that are visible.
std::vector<std::uint64_t> live_sizes(const Stack& stack) {
  std::vector<std::uint64_t> sizes;
  for (const Extents& visible : stack.visible())
    sizes.push_back(length_of(overlap(visible, stack.deltas[sizes.size()]->data)));
  return sizes;
}

std::optional<std::size_t> find_waste(const Stack& stack, std::span<const std::uint64_t> live,
                                      const Sharers& sharers) {
  constexpr std::uint64_t kToleratedWaste = 16 * kMiB;
  /// A shared delta goes only once all have left it, so until then each copy only adds to it. But
  /// if none ever left, a file that all have removed would stay. So they leave when it costs
  /// little.
  constexpr std::uint64_t kWasteForEachSharer = 8;
  for (std::size_t at = 0; at < live.size(); ++at) {
    const auto others = sharers.find(stack.deltas[at]->id);
    const std::uint64_t factor = others == sharers.end() ? 1 : kWasteForEachSharer * others->second;
    if (length_of(stack.deltas[at]->data) - live[at] > std::max(factor * live[at], kToleratedWaste))
      return at;
  }
  return std::nullopt;
}

std::optional<Range> choose_merge(const Stack& stack, const Sharers& sharers) {
  /// What a delta costs to make and to store is much the same up to this size.
  constexpr std::uint64_t kLeastSize = 4 * kMiB;
  std::vector<std::uint64_t> sizes = live_sizes(stack);
  if (const auto at = find_waste(stack, sizes, sharers)) return Range{*at, *at + 1};
  for (std::uint64_t& size : sizes) size = std::max(size, kLeastSize);
  return choose_neighbours(sizes);
}

/// The highest stays, as it has the size.
void drop_hidden(Stack& stack) {
  const std::vector<Extents> visible = stack.visible();
  Stack rest;
  for (std::size_t at = 0; at < visible.size(); ++at) {
    if (!visible[at].empty() || at + 1 == visible.size()) rest.deltas.push_back(stack.deltas[at]);
  }
  stack = std::move(rest);
}

}  // namespace

Result<Stack> merge(const Stack& stack, std::size_t first, std::size_t end, const MakeDelta& make) {
  const std::vector<Extents> visible = stack.visible();
  Delta merged = TRY(make(stack.deltas[end - 1]->size));
  const PieceSink write = std::bind_front(&Fd::write_at, &merged.file);
  Extents held;
  for (std::size_t at = first; at < end; ++at) {
    held = unite(held, visible[at]);
    merged.origins.push_back({stack.deltas[at]->id.text, visible[at]});
    TRY(Stack{{stack.deltas[at]}}.for_each(overlap(visible[at], stack.deltas[at]->data),
                                           [&](std::uint64_t offset, std::string_view bytes) {
                                             return for_each_nonzero(offset, bytes, write);
                                           }));
  }
  const std::span old(stack.deltas);
  Stack result;
  std::ranges::copy(old.first(first), std::back_inserter(result.deltas));
  result.deltas.push_back(TRY(std::move(merged).finish(std::move(held))));
  std::ranges::copy(old.subspan(end), std::back_inserter(result.deltas));
  return result;
}

Sharers count_sharers(const Stack& stack, long own_holders) {
  Sharers sharers;
  for (const auto& delta : stack.deltas) {
    if (const long others = delta.use_count() - own_holders; others > 0)
      sharers[delta->id] = others;
  }
  return sharers;
}

std::optional<std::size_t> find_wasteful(const Stack& stack, const Sharers& sharers) {
  return find_waste(stack, live_sizes(stack), sharers);
}

Result<Stack> compact(Stack stack, const MakeDelta& make, const Sharers& sharers) {
  drop_hidden(stack);
  while (const std::optional<Range> range = choose_merge(stack, sharers)) {
    Stack merged = TRY(merge(stack, range->first, range->end, make));
    stack = std::move(merged);
  }
  return stack;
}

}  // namespace unclone::delta
