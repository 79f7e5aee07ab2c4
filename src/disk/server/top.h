// The delta that a guest is writing.
//
// Its file starts as one hole. So after a crash it holds each block that has its bit in the map, or
// that is not all zeros, and a flush need not touch the map: it costs one sync, as with a plain
// file. A bit is written only where a hole under it would be right, or once its data is durable.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>

#include "delta/block_set.h"

namespace unclone::disk {

/// Makes a file's content durable.
using SyncFile = std::function<Result<void>(const Fd&)>;

/// Any thread may call `held_within` and `flush`, and one at a time the rest.
class Top {
 public:
  /// The file has a block map for that size, and holds nothing.
  Top(Fd file, std::uint64_t size, SyncFile sync)
      : file_(std::move(file)), size_(size), sync_(std::move(sync)) {}

  const Fd& file() const { return file_; }
  Extents held_within(Extent range) const;

  /// Whole blocks, of which none is all zeros.
  Result<void> write(std::uint64_t offset, std::string_view blocks);
  /// `beneath` are those of the blocks that a lower delta holds. With `frees`, even a few of them
  /// go back to the host.
  Result<void> zero(Extent blocks, const Extents& beneath, bool frees);
  /// After one has failed, all do.
  Result<void> flush();
  /// Brings the map in its file up to date.
  Result<void> settle();

 private:
  void hold(std::span<const Extent> runs);
  Result<void> put_zeros(Extent blocks, const Extents& beneath, bool frees);
  Result<void> map_before_erasing(const Extents& beneath, const Extents& own);

  const Fd file_;
  const std::uint64_t size_;
  const SyncFile sync_;
  mutable std::mutex mutex_;
  delta::BlockSet held_;
  /// Their bits are durable if any data of theirs has been flushed.
  delta::BlockSet mapped_;
  std::atomic<std::uint64_t> changes_ = 0;
  /// Held for a flush, and for these two.
  std::mutex flushing_;
  std::uint64_t flushed_changes_ = 0;
  std::optional<Error> flush_error_;
};

}  // namespace unclone::disk
