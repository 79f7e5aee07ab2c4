// ChaCha's block function, with which a finder recognises a generator: one that keeps its key
// beside a block of its output proves itself. Nothing is encrypted with it.
#pragma once

#include <array>
#include <cstdint>

namespace unclone::inspect {

/// Four constants, the key, and four words of counter and nonce; or the output made from them.
using ChaChaBlock = std::array<std::uint32_t, 16>;
using ChaChaKey = std::array<std::uint32_t, 8>;

ChaChaBlock chacha_input(const ChaChaKey& key, std::uint64_t counter, std::uint64_t nonce = 0);

/// `rounds` is 8, 12 or 20.
ChaChaBlock chacha_block(const ChaChaBlock& input, int rounds);

}  // namespace unclone::inspect
