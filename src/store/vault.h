// What a Store and its readers and writers share.
#pragma once

#include "store/back_ends/back_end.h"
#include "store/back_ends/cache.h"
#include "store/chunks/chunk_index.h"
#include "store/chunks/damage_marks.h"
#include "store/keys/cipher.h"
#include "store/keys/key_ring.h"

namespace unclone::store {

struct Vault {
  Vault(std::unique_ptr<BackEnd> opened, const Settings& settings)
      : back_end(std::move(opened)),
        ring(*back_end, settings.folder / "key.lock", settings.key),
        marks(*back_end) {}

  /// `use` is one of a few fixed words, so no `subject` can give the key of another use.
  Secret key_for(std::string_view use, std::string_view subject = {}) const {
    return derive(derive(root, use), subject);
  }

  std::unique_ptr<BackEnd> back_end;
  KeyRing ring;
  DamageMarks marks;
  ChunkIndex index;
  /// Packs that a manifest may yet come to name, as a write that timed out can still land. Used
  /// only by collections, of which one runs at a time.
  std::map<std::string, Deadline> spared;
  /// Guards `stamp`, which is the one that the index is good for. It is empty at first.
  std::mutex surveying;
  std::string stamp;
  /// How long an object's manifest and packs are taken to be there once they have been seen.
  Milliseconds trust = 0s;
  Secret root;
  std::optional<Cache> cache;
  /// How many requests are worth having under way, and how large each.
  std::size_t lanes = 1;
  std::uint64_t request_size = 0;
};

}  // namespace unclone::store
