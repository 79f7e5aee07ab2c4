// AES-256-GCM, and keys derived with HMAC-SHA-256.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/secret.h"

namespace unclone::store {

inline constexpr std::size_t kKeySize = 32;
inline constexpr std::size_t kNonceSize = 12;
inline constexpr std::size_t kTagSize = 16;
inline constexpr std::size_t kLockOverhead = kNonceSize + kTagSize;

/// Returns the ciphertext and then the tag. A key must never see the same nonce twice.
Result<std::string> encrypt(const Secret& key, std::string_view nonce, std::string_view context,
                            std::string_view plain);

/// Empty unless key, nonce, context and every byte are those that were sealed.
std::optional<std::string> decrypt(const Secret& key, std::string_view nonce,
                                   std::string_view context, std::string_view sealed);

/// Encrypts under a random nonce, which comes first in the result.
Result<std::string> lock_up(const Secret& key, std::string_view context, std::string_view plain);
/// The same for pieces as one text. `room` is longer than they are by kLockOverhead.
Result<void> lock_up_into(std::span<char> room, const Secret& key, std::string_view context,
                          std::initializer_list<std::string_view> plain);
std::optional<std::string> unlock(const Secret& key, std::string_view context,
                                  std::string_view locked);

/// The HMAC of `input`. `key` must be uniformly random, so HKDF's extraction step is not needed.
Secret derive(const Secret& key, std::string_view input);

inline constexpr std::size_t kChecksumSize = 16;
/// Has no key: it only tells accidents apart, and authenticates nothing.
std::string checksum(std::string_view bytes);

}  // namespace unclone::store
