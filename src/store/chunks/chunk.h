// One chunk, between its pages and its stored bytes.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "base/secret.h"

namespace unclone::store {

struct ChunkIdentity {
  std::string name;
  Secret key;
};

ChunkIdentity identify_chunk(const Secret& tenant_key, std::string_view pages);
Result<std::string> seal_chunk(const ChunkIdentity& identity, std::string_view pages);
/// An error's message is a predicate, such as "fails its check".
Result<std::string> open_chunk(std::string_view name, const Secret& key, std::string_view stored);

/// How many threads to seal or open chunks on.
std::size_t chunk_threads();

}  // namespace unclone::store
