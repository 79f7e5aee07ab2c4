#include "store/chunks/chunk.h"

#include <algorithm>
#include <thread>

#include "store/chunks/compression.h"
#include "store/keys/cipher.h"
#include "store/part.h"

namespace unclone::store {
namespace {

constexpr std::size_t kChunkNameSize = 16;
constexpr std::size_t kLabelSize = kChunkNameSize + 4;

std::string label_of(std::string_view name) {
  return (std::string(name) + checksum(name)).substr(0, kLabelSize);
}

}  // namespace

ChunkIdentity identify_chunk(const Secret& tenant_key, std::string_view pages) {
  const Secret seed = derive(tenant_key, pages);
  return {std::string(derive(seed, "name").reveal().substr(0, kChunkNameSize)),
          derive(seed, "key")};
}

Result<PackedChunk> PackedChunk::of(std::string_view pages) {
  if (looks_random(pages)) return PackedChunk{raw_frame_header(pages.size()), pages};
  return PackedChunk{TRY(compress(pages))};
}

std::size_t PackedChunk::stored_size() const {
  return kLabelSize + kLockOverhead + start.size() + rest.size();
}

Result<void> seal_chunk(const ChunkIdentity& identity, const PackedChunk& packed,
                        std::span<char> room) {
  const std::string label = label_of(identity.name);
  label.copy(room.data(), label.size());
  return lock_up_into(room.subspan(label.size()), identity.key, label, {packed.start, packed.rest});
}

Result<std::string> open_chunk(std::string_view name, const Secret& key, std::string_view stored) {
  const std::string_view label = stored.substr(0, kLabelSize);
  if (label.starts_with(name)) {
    const std::optional<std::string> packed = unlock(key, label, stored.substr(label.size()));
    if (auto pages = packed ? decompress(*packed, kWindowSize) : std::nullopt)
      return *std::move(pages);
  } else if (label == label_of(label.substr(0, kChunkNameSize))) {
    return fail(Fault::damaged, "has been swapped for another");
  }
  return fail(Fault::damaged, "fails its check");
}

std::size_t chunk_threads() {
  return std::clamp(std::thread::hardware_concurrency(), 2U, 8U);
}

}  // namespace unclone::store
