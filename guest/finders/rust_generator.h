// The thread generator of the crate rand, in the `Rc` that holds it: ChaCha12, with a buffer of
// four blocks. The compiler orders its fields, so they are found by what they hold.
#pragma once

#include "inspect/chacha.h"
#include "inspect/generators.h"
#include "inspect/memory_reader.h"

namespace unclone::finders {

struct RustGenerator {
  enum class Kind : std::uint8_t {
    /// Of 0.8 and 0.9. It counts down the bytes until it seeds itself again.
    reseeding,
    /// Of 0.10. It is just like a `StdRng`, so only its variable tells it from one.
    plain,
  };

  /// Nothing if there is no `Rc` at `address` that has the marks of either kind.
  static std::optional<RustGenerator> read(const inspect::MemoryReader& read,
                                           std::uint64_t address);

  /// A new key, and the buffer that it gives. The position stays, so a draw that is under way can
  /// finish.
  inspect::Range renewal() const;

  std::uint64_t address = 0;
  Kind kind = Kind::reseeding;
  /// Its buffer and its counts agree with its key. They do not while it refills.
  bool is_proven = false;
  /// Its next refill takes a new key from the system, or it has just taken one.
  bool is_at_reseed = false;
  inspect::ChaChaKey key{};
  std::uint64_t counter = 0;

  /// The `Rc` and what follows it, and the offsets in that. There is no buffer before the first
  /// draw.
  std::string bytes;
  std::size_t key_at = 0;
  std::size_t buffer_at = 0;
};

}  // namespace unclone::finders
