// A disk's content while its guest runs: a top, over deltas that never change.
#pragma once

#include <optional>

#include "disk/server/top.h"

namespace unclone::disk {

/// Any thread may use it. It distrusts the offsets that it is given.
class Overlay {
 public:
  /// A part of the disk, which lies at the same offset in that file. Without one it is zeros.
  struct Piece {
    Extent extent;
    const Fd* file = nullptr;
  };
  struct Pieces {
    Result<void> read(std::span<char> buffer) const;

    /// In order, and without gaps.
    std::vector<Piece> list;
    /// Keeps their files open.
    std::shared_ptr<const void> owner;
  };

  /// The file has a block map for that size, and holds nothing.
  Overlay(Fd top, std::uint64_t size, SyncFile sync);

  std::uint64_t size() const { return size_; }

  /// As much of the range as is within the disk.
  Pieces find(Extent range) const;
  /// After a failure, each block is as it was before or as it was to be.
  Result<void> write(std::uint64_t offset, std::string_view bytes);
  Result<void> flush() const { return view()->top->flush(); }

  /// Lays the top over these deltas, which come lowest first, instead of those that it has.
  Result<void> put_beneath(std::vector<Fd> deltas);
  /// Makes the top the highest of those, to be read through `sealed`, and goes on with `next`.
  /// Returns false, and leaves all as it is, if the top would add nothing to them.
  Result<bool> seal(Fd sealed, Fd next);
  /// Brings the map in the top's file up to date.
  Result<void> settle();

  /// See Disk::mark and Disk::discard.
  void mark();
  Result<void> discard(Extent range);

 private:
  struct View {
    void lay_over(Fd file, std::uint64_t size, const Extents& held);
    /// Appends what the deltas have in the range.
    void find_beneath(Extent range, std::vector<Piece>& pieces) const;

    std::shared_ptr<Top> top;
    std::vector<std::shared_ptr<const Fd>> deltas;
    /// That of the highest delta.
    std::uint64_t sealed_size = 0;
    /// What is visible of them, in order, so that their number makes no read slower.
    std::vector<Piece> table;
  };

  std::shared_ptr<const View> view() const;
  void show(View next);
  Result<void> write_blocks(std::uint64_t offset, std::string_view blocks);
  Result<void> zero(Extent blocks, bool frees);

  const std::uint64_t size_;
  const SyncFile sync_;
  /// Held for every change. A read or a flush never waits for it.
  std::mutex changing_;
  std::optional<delta::BlockSet> written_since_mark_;
  mutable std::mutex viewing_;
  std::shared_ptr<const View> view_;
};

}  // namespace unclone::disk
