#include "disk/server/top.h"

#include "delta/block_map.h"

namespace unclone::disk {
namespace {

/// A shorter run is quicker to overwrite.
constexpr std::uint64_t kShortestHole = 64 * kKiB;

Result<void> erase_run(const Fd& file, Extent run, bool frees) {
  if ((frees || run.length >= kShortestHole) && punch_hole(file, run)) return {};
  const std::string zeros(std::min(run.length, kShortestHole), '\0');
  for (std::uint64_t at = run.offset; at < run.end(); at += zeros.size())
    TRY(file.write_at(at, std::string_view(zeros).substr(0, run.end() - at)));
  return {};
}

}  // namespace

Extents Top::held_within(Extent range) const {
  const std::scoped_lock lock(mutex_);
  return held_.within(range);
}

void Top::hold(std::span<const Extent> runs) {
  const std::scoped_lock lock(mutex_);
  for (const Extent& run : runs) held_.add(run);
}

Result<void> Top::write(std::uint64_t offset, std::string_view blocks) {
  const std::array<Extent, 1> run = {{{offset, blocks.size()}}};
  const Result<void> written = file_.write_at(offset, blocks);
  if (written) {
    hold(run);
  } else {
    // A recovery would take a part that got through for data.
    for (const Extent& part : without(run, held_within(run[0])))
      best_effort(punch_hole(file_, part));
  }
  ++changes_;
  return written;
}

Result<void> Top::zero(Extent blocks, const Extents& beneath, bool frees) {
  const Result<void> zeroed = put_zeros(blocks, beneath, frees);
  ++changes_;
  return zeroed;
}

Result<void> Top::put_zeros(Extent blocks, const Extents& beneath, bool frees) {
  const Extents own = held_within(blocks);
  if (const Extents unmapped = without(beneath, mapped_.within(blocks)); !unmapped.empty())
    TRY(map_before_erasing(unmapped, own));
  for (const Extent& run : own) TRY(erase_run(file_, run, frees));
  return {};
}

Result<void> Top::map_before_erasing(const Extents& beneath, const Extents& own) {
  hold(beneath);
  Extents mapped = beneath;
  if (overlap(beneath, own).empty()) {
    TRY(delta::BlockMap{size_, beneath}.add_to(file_));
  } else {
    // Zeros that reached the disk before their bit would lay bare what the flushed data had hidden.
    // All bits are seen to at once, so that this is seldom needed.
    TRY(settle());
    ++changes_;
    TRY(flush());
    mapped = held_within({0, size_});
  }
  for (const Extent& run : mapped) mapped_.add(run);
  return {};
}

Result<void> Top::flush() {
  const std::scoped_lock lock(flushing_);
  // Linux gives up the pages that it could not write, and tells of that once. It may tell a seal or
  // a discard, and the guest's next flush must not pass for all that.
  if (flush_error_) return Failure(*flush_error_);
  const std::uint64_t changes = changes_;
  if (changes == flushed_changes_) return {};
  const Result<void> synced = sync_(file_);
  if (synced) {
    flushed_changes_ = changes;
  } else {
    flush_error_ = synced.error();
  }
  return synced;
}

Result<void> Top::settle() {
  TRY(flush());
  return delta::BlockMap{size_, held_within({0, size_})}.add_to(file_);
}

}  // namespace unclone::disk
