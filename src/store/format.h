// The file of one stored object.
//
//   "UNCLONE1"  nonce  object key under the master key       bound to the object's name
//   chunk ...                                                zstd, then AES-256-GCM
//   index                                                    AES-256-GCM
//   length of the index (8 bytes, little-endian)
//
// Each object has a key of its own, and a chunk's nonce is its place in the file. So a chunk that
// is changed, moved, or taken from another object fails its check.
#pragma once

#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/sparse.h"
#include "base/units.h"
#include "store/cipher.h"

namespace unclone::store {

/// The last letter is the format's version.
inline constexpr std::string_view kMagic = "UNCLONE1";
inline constexpr std::size_t kHeaderSize = kMagic.size() + kNonceSize + kKeySize + kTagSize;
inline constexpr std::size_t kChunkSize = 256 * kKiB;

struct Chunk {
  /// Where the sealed chunk is in the object's file.
  Extent stored;
  /// Where its content goes in the part.
  std::vector<Extent> pieces;
};

/// A sparse file within the object.
struct Part {
  std::string name;
  std::uint64_t size = 0;
  std::vector<Chunk> chunks;
};

struct Index {
  std::string description;
  std::vector<Part> parts;
};

inline std::string nonce_at(std::uint64_t file_offset) {
  std::string nonce(bytes_of(file_offset));
  nonce.resize(kNonceSize);
  return nonce;
}

}  // namespace unclone::store
