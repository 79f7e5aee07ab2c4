// Keys that every restore replaces, unless the program has put something else in their place.
#pragma once

#include <array>
#include <cstdlib>

#include "hook.h"

namespace unclone::runtimes {

/// Draws a key that is registered with this witness. A restore leaves the key alone until the two
/// are equal, so it is drawn again until that is done with no restore in between.
inline void draw_with_witness(void* key, void* witness, size_t size) {
  bool is_quiet = false;
  unclone_range* const alarm = register_range(&is_quiet, 1, UNCLONE_WIPE);
  while (!__atomic_exchange_n(&is_quiet, true, __ATOMIC_SEQ_CST)) {
    draw_from_kernel(key, size);
    ::memcpy(witness, key, size);
  }
  unclone_withdraw(alarm);
}

/// Draws a new key whose end will not be heard of. Whoever gets its memory next writes to it before
/// reading it, and from then on it differs from its witness.
inline void renew_while_unchanged(void* key, size_t size) {
  struct Key {
    Key* next;
    const void* address;
    size_t size;
    std::array<char, 64> witness;
  };
  constexpr int kMostKeys = 4096;
  static Key* keys = nullptr;

  int count = 0;
  Key* entry = __atomic_load_n(&keys, __ATOMIC_ACQUIRE);
  for (; entry != nullptr && (entry->address != key || entry->size != size); entry = entry->next)
    ++count;
  if (entry == nullptr) {
    if (count < kMostKeys && size <= sizeof entry->witness)
      entry = static_cast<Key*>(::malloc(sizeof(Key)));
    if (entry == nullptr) return note_cryptographic_gap("it has more ticket keys than are renewed");
    *entry = {nullptr, key, size, {}};
    do {
      entry->next = __atomic_load_n(&keys, __ATOMIC_ACQUIRE);
    } while (!__sync_bool_compare_and_swap(&keys, entry->next, entry));
    register_range(key, size, UNCLONE_REFILL, entry->witness.data());
  }
  draw_with_witness(key, entry->witness.data(), size);
}

}  // namespace unclone::runtimes
