// The least that storing new bytes can take.
#pragma once

#include "base/deadline.h"
#include "base/result.h"

namespace unclone::bench {

/// HMAC-SHA-256 and AES-256-GCM over pieces of 64 KiB, on all cores. It reads and writes only the
/// processors' caches.
Result<Clock::duration> time_to_hash_and_encrypt(std::uint64_t bytes);

}  // namespace unclone::bench
