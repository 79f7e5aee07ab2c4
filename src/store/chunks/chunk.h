// One chunk, between its pages and its stored bytes.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/secret.h"

namespace unclone::store {

struct ChunkIdentity {
  std::string name;
  Secret key;
};

/// Its pages as a zstd frame: `start`, and then `rest`, which is empty or the pages themselves.
struct PackedChunk {
  static Result<PackedChunk> of(std::string_view pages);
  std::size_t stored_size() const;

  std::string start;
  std::string_view rest;
};

ChunkIdentity identify_chunk(const Secret& tenant_key, std::string_view pages);
/// `room` has the chunk's stored size.
Result<void> seal_chunk(const ChunkIdentity& identity, const PackedChunk& packed,
                        std::span<char> room);
/// An error's message is a predicate, such as "fails its check".
Result<std::string> open_chunk(std::string_view name, const Secret& key, std::string_view stored);

/// How many threads to seal or open chunks on.
std::size_t chunk_threads();

}  // namespace unclone::store
