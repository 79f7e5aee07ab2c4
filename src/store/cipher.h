// AES-256-GCM.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/secret.h"

namespace unclone::store {

inline constexpr std::size_t kKeySize = 32;
inline constexpr std::size_t kNonceSize = 12;
inline constexpr std::size_t kTagSize = 16;

/// Returns the ciphertext and then the tag. A key must never see the same nonce twice.
Result<std::string> encrypt(const Secret& key, std::string_view nonce, std::string_view context,
                            std::string_view plain);

/// Empty unless key, nonce, context and every byte are those that were sealed.
std::optional<std::string> decrypt(const Secret& key, std::string_view nonce,
                                   std::string_view context, std::string_view sealed);

}  // namespace unclone::store
