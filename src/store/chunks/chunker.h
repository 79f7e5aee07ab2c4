// Cuts parts into chunks, which a ChunkWriter takes in batches while the next batch is filled.
#pragma once

#include <deque>
#include <future>

#include "base/io/pages.h"
#include "store/chunks/chunk_writer.h"
#include "store/chunks/known_chunks.h"
#include "store/object_writer.h"
#include "store/part_rules.h"

namespace unclone::store {

class Chunker final : public ObjectWriter {
 public:
  Chunker(ChunkWriter& chunk_writer, const KnownChunks& known)
      : chunk_writer_(&chunk_writer), known_(&known) {}

  Result<void> begin_part(std::string name, std::uint64_t size) override;
  Result<void> add(std::uint64_t offset, std::string_view bytes) override;
  /// Fails if any earlier call did.
  Result<std::vector<Part>> finish();

 private:
  struct Batch {
    /// The chunks, one after the other.
    Pages room;
    std::size_t used = 0;
    std::vector<ChunkWriter::Draft> chunks;
    /// Last, so that its thread ends before what it reads.
    std::future<Result<std::vector<std::uint32_t>>> positions;
  };

  Result<void> add_piece(std::uint64_t offset, std::string_view bytes);
  /// `bytes` lie within one page.
  Result<void> add_to_page(std::uint64_t offset, std::string_view bytes);
  Result<void> open_window(std::uint64_t number);
  void close_window();
  void hand_over(std::launch how);
  /// Returns it, empty.
  Result<Batch> await_oldest();

  ChunkWriter* chunk_writer_;
  const KnownChunks* known_;
  PartRules rules_;
  Result<void> state_;
  std::vector<Part> parts_;
  /// The chunk of each window of each part, as far as they are known.
  std::vector<std::uint32_t> positions_;
  bool window_is_open_ = false;
  Batch filling_;
  std::size_t batches_ = 0;
  std::deque<Batch> under_way_;
};

}  // namespace unclone::store
