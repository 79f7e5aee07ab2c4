#include "sandbox/freed_blocks.h"

#include <algorithm>

#include "delta/merge.h"
#include "sandbox/live_disk.h"
#include "wire/disk.h"

namespace unclone::sandbox {
namespace {

/// Its agent does nothing else during a call, and its writes wait during a discard.
constexpr std::uint64_t kMostListedAtOnce = 2 * kGiB;
constexpr std::uint64_t kMostDiscardedAtOnce = 32 * kMiB;

/// Whatever a guest has answered, the result is in order, within `range`, and of whole blocks.
Extents whole_blocks_within(Extent range, std::span<const Extent> answer) {
  Extents runs;
  std::uint64_t least = range.offset;
  for (const Extent& run : answer) {
    const std::uint64_t start =
        (std::clamp(run.offset, least, range.end()) + kPageSize - 1) / kPageSize * kPageSize;
    const std::uint64_t end = std::min(run.end(), range.end()) / kPageSize * kPageSize;
    if (start >= end) continue;
    append_run(runs, {start, end - start});
    least = end;
  }
  return runs;
}

/// Passes on the blocks of `held` that the guest says are free, some at a time.
Result<void> find_freed(const vm::Guest& guest, const Extents& held, Deadline deadline,
                        const std::function<Result<void>(const Extents&)>& take) {
  for (std::uint64_t at = 0; !held.empty() && at < held.back().end();) {
    const Extents near = overlap(held, Extents{{at, kMostListedAtOnce}});
    // A large disk has a few blocks of the file system's own every so often.
    if (length_of(near) < kMiB) {
      at += kMostListedAtOnce;
      continue;
    }
    const Extent range{near.front().offset, near.back().end() - near.front().offset};
    const wire::FreeBlocks free = TRY(guest.call(wire::ListFreeBlocks{range}, deadline));
    const Extents freed = overlap(near, whole_blocks_within(range, free.runs));
    for (const Extents& batch : in_batches(freed, kMostDiscardedAtOnce)) TRY(take(batch));
    at = std::min(std::max(free.end, range.offset + wire::kLeastListed), range.end());
  }
  return {};
}

Result<void> discard_from_plain_disk(const vm::Guest& guest, const Extents& held,
                                     Deadline deadline) {
  const std::uint64_t writes = guest.disk->usage().writes;
  Extents freed;
  TRY(find_freed(guest, held, deadline, [&](const Extents& batch) {
    for (const Extent& run : batch) append_run(freed, run);
    return Result<void>();
  }));
  if (length_of(freed) < kLeastWorthAsking || guest.disk->usage().writes != writes) return {};
  return while_paused(guest, [&] { return guest.disk->discard(freed); });
}

}  // namespace

Result<void> discard_freed_blocks(const vm::Guest& guest, bool flush, Deadline deadline) {
  if (guest.channel->agent_version() < wire::kFirstToListFreeBlocks) return {};
  if (flush) TRY(guest.call(wire::Flush{}, deadline));
  const Extents held = TRY(guest.disk->mark());
  if (!guest.disk->is_served()) return discard_from_plain_disk(guest, held, deadline);
  return find_freed(guest, held, deadline, std::bind_front(&disk::Disk::discard, guest.disk.get()));
}

Result<std::optional<DeltaRewrite>> DeltaRewrite::plan(disk::Disk& disk) {
  if (!disk.is_served()) return std::nullopt;
  const Extents data = TRY(disk.mark());
  delta::Stack seen = disk.sealed();
  const delta::Sharers sharers = delta::count_sharers(seen, 2);
  // Not what a sealed delta hides with zeros: that one must go on hiding it.
  Extents sealed_data;
  for (std::size_t at = 0; const Extents& visible : seen.visible())
    sealed_data = unite(sealed_data, overlap(visible, seen.deltas[at++]->data));
  seen.deltas.push_back(std::make_shared<const delta::Delta>(
      delta::Delta{.size = seen.size(), .held = without(sealed_data, data)}));
  const std::optional<std::size_t> at = delta::find_wasteful(seen, sharers);
  if (!at) return std::nullopt;
  return DeltaRewrite(std::move(seen), *at);
}

std::uint64_t DeltaRewrite::bytes() const {
  return length_of(overlap(seen_.visible()[at_], seen_.deltas[at_]->data));
}

Result<void> DeltaRewrite::copy(const Path& work) {
  rewritten_ = TRY(delta::merge(seen_, at_, at_ + 1, std::bind_front(delta::Delta::on_disk, work)));
  rewritten_.deltas.pop_back();
  return {};
}

Result<void> DeltaRewrite::apply(disk::Disk& disk) const {
  // What hides the blocks must survive a power cut, or older ones would show in their place. It
  // comes first, as it also finds the delta of a seal that seemed to fail.
  TRY(disk.sync());
  if (!std::ranges::equal(disk.sealed().deltas,
                          std::span(seen_.deltas).first(seen_.deltas.size() - 1)))
    return {};
  return disk.replace(rewritten_);
}

}  // namespace unclone::sandbox
