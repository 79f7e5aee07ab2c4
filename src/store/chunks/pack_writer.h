// The new packs of one `put`, each of which is written while the next is filled.
#pragma once

#include <deque>
#include <future>
#include <span>

#include "base/io/pages.h"
#include "store/back_ends/back_end.h"
#include "store/format.h"

namespace unclone::store {

/// For one thread at a time. Its packs are removed when it is dropped, unless they are kept.
class PackWriter {
 public:
  /// For one chunk. Any thread may fill it, and its pack is not written before it is dropped.
  struct Room {
    /// A position in `packs()`.
    std::size_t pack = 0;
    Extent stored;
    std::span<char> bytes;
    std::shared_ptr<void> unfilled;
  };

  PackWriter(BackEnd& back_end, std::string batch, bool is_bulk)
      : back_end_(&back_end), batch_(std::move(batch)), is_bulk_(is_bulk) {}
  PackWriter(const PackWriter&) = delete;
  PackWriter& operator=(const PackWriter&) = delete;
  ~PackWriter();

  /// It may wait for earlier packs, so the caller must not hold rooms of more than a pack's size.
  Result<Room> reserve(std::size_t size);
  /// Makes all packs durable.
  Result<void> finish();
  const std::vector<Pack>& packs() const { return packs_; }
  void keep() { packs_.clear(); }

 private:
  Result<void> open_pack();
  void close_pack();
  Result<Pages> await_oldest();

  BackEnd* back_end_;
  std::string batch_;
  bool is_bulk_;
  std::vector<Pack> packs_;
  /// That of the last pack, while it is open.
  Pages buffer_;
  std::shared_ptr<void> unfilled_;
  std::future<void> filled_;
  /// Each gives its buffer back.
  std::deque<std::future<Result<Pages>>> uploads_;
};

}  // namespace unclone::store
