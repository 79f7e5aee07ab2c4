#include "bench/heavy/cipher_baseline.h"

#include <atomic>
#include <thread>

#include "base/process/parallel.h"
#include "store/keys/cipher.h"
#include "store/part.h"

namespace unclone::bench {

Result<Clock::duration> time_to_hash_and_encrypt(std::uint64_t bytes) {
  const std::size_t cores = std::max(std::thread::hardware_concurrency(), 1U);
  const Secret key = Secret::random(store::kKeySize);
  const std::string piece = random_bytes(store::kWindowSize);
  std::atomic<std::uint64_t> taken = 0;
  const Clock::time_point start = Clock::now();
  TRY(in_parallel(cores, cores, [&](std::size_t /*core*/) -> Result<void> {
    std::string room(piece.size() + store::kLockOverhead, '\0');
    while (taken.fetch_add(piece.size()) < bytes)
      TRY(store::lock_up_into(room, store::derive(key, piece), "", {piece}));
    return {};
  }));
  return Clock::now() - start;
}

}  // namespace unclone::bench
