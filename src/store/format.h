// What a back end holds.
//
//   keyring               frame: the root key, under each master key that may open the store
//   manifests/NAME        frame: Inventory under the root key, Contents under the object's key
//   keys/NAME.ID          frame: the object's key, under the root key
//   packs/BATCH/N         chunk ...
//   damaged/BATCH/N       a mark: share nothing more with that pack
//   stamp                 a random ID, which a collection removes before any pack; see survey.h
//
//   frame   "UNCLONE"  version (1 byte)  length (8, little-endian)  body  checksum (16)
//   chunk   name (16)  checksum of the name (4)  nonce  pages under zstd, then AES-256-GCM
//
// Each `put` is a batch, with a random ID. It writes packs and the key, and then the manifest,
// which makes the object exist. All that is "under" a key is AES-256-GCM with a random nonce, bound
// to the object's name. The checksums only choose the error message.
//
// A chunk's name and key both come from the HMAC of its pages under the tenant's key. Chunk keys
// are kept only in Contents, so they go with the object's key. The Inventory says only where chunks
// lie: sharing and collecting need nothing else, and compaction rewrites nothing else.
#pragma once

#include <string>
#include <vector>

#include "base/secret.h"
#include "store/part.h"

namespace unclone::store {

/// The frame itself is the same in every version.
inline constexpr std::uint8_t kFormatVersion = 2;
inline constexpr std::size_t kPackSize = 16 * kMiB;
inline constexpr std::size_t kIdDigits = 32;

inline constexpr const char* kKeyRing = "keyring";
inline constexpr const char* kStamp = "stamp";
inline constexpr const char* kManifests = "manifests/";
inline constexpr const char* kKeys = "keys/";
inline constexpr const char* kPacks = "packs/";
inline constexpr const char* kMarks = "damaged/";

struct Pack {
  /// "BATCH/N"
  std::string name;
  std::uint64_t size = 0;

  bool operator==(const Pack&) const = default;
};

struct Chunk {
  std::string name;
  /// A position in Inventory::packs.
  std::uint32_t pack = 0;
  Extent stored;

  bool operator==(const Chunk&) const = default;
};

struct Inventory {
  std::string key_id;
  std::vector<Pack> packs;
  std::vector<Chunk> chunks;

  bool operator==(const Inventory&) const = default;
};

struct Contents {
  std::string description;
  std::vector<Part> parts;
  /// One for each of Inventory::chunks.
  std::vector<Secret> chunk_keys;
};

struct ManifestBody {
  std::string locked_inventory;
  std::string locked_contents;
};

struct WrappedRoots {
  /// The newest is last. There are two only while a key file is being replaced.
  std::vector<std::string> copies;
};

std::string frame(std::string_view body, std::uint8_t version = kFormatVersion);
/// The body within `bytes`. `what` is the subject of an error's sentence.
Result<std::string_view> unframe(std::string_view what, std::string_view bytes);

std::string random_id();
bool is_pack_name(std::string_view name);
Result<void> check_object_name(std::string_view name);

inline std::string key_path(std::string_view name, std::string_view key_id) {
  return fmt::format("{}{}.{}", kKeys, name, key_id);
}

}  // namespace unclone::store
