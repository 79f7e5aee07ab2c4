// Cuts parts into chunks, which a ChunkWriter takes in batches while the next batch is filled.
#pragma once

#include <future>

#include "base/io/pages.h"
#include "store/chunks/chunk_writer.h"
#include "store/object_writer.h"
#include "store/part_rules.h"

namespace unclone::store {

class Chunker final : public ObjectWriter {
 public:
  explicit Chunker(ChunkWriter& chunk_writer) : chunk_writer_(&chunk_writer) {}

  Result<void> begin_part(std::string name, std::uint64_t size) override;
  Result<void> add(std::uint64_t offset, std::string_view bytes) override;
  /// Fails if any earlier call did.
  Result<std::vector<Part>> finish();

 private:
  struct Batch {
    /// The chunks, one after the other.
    Pages room;
    std::size_t used = 0;
    std::vector<std::string_view> chunks;
  };

  Result<void> add_piece(std::uint64_t offset, std::string_view bytes);
  /// `bytes` lie within one page.
  Result<void> add_to_page(std::uint64_t offset, std::string_view bytes);
  Result<void> hand_over();
  Result<void> await_batch();

  ChunkWriter* chunk_writer_;
  PartRules rules_;
  Result<void> state_;
  std::vector<Part> parts_;
  /// The chunk of each window of each part, as far as they are known.
  std::vector<std::uint32_t> positions_;
  Batch filling_;
  Batch sealing_;
  /// Last, so that its thread ends before the batch that it reads.
  std::future<Result<std::vector<std::uint32_t>>> sealed_;
};

}  // namespace unclone::store
