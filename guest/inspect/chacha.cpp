#include "inspect/chacha.h"

#include <algorithm>
#include <bit>
#include <functional>

namespace unclone::inspect {
namespace {

void quarter_round(std::uint32_t& a, std::uint32_t& b, std::uint32_t& c, std::uint32_t& d) {
  a += b;
  d = std::rotl(d ^ a, 16);
  c += d;
  b = std::rotl(b ^ c, 12);
  a += b;
  d = std::rotl(d ^ a, 8);
  c += d;
  b = std::rotl(b ^ c, 7);
}

}  // namespace

ChaChaBlock chacha_input(const ChaChaKey& key, std::uint64_t counter, std::uint64_t nonce) {
  ChaChaBlock input = {0x6170'7865, 0x3320'646e, 0x7962'2d32, 0x6b20'6574};
  std::ranges::copy(key, &input[4]);
  input[12] = static_cast<std::uint32_t>(counter);
  input[13] = static_cast<std::uint32_t>(counter >> 32);
  input[14] = static_cast<std::uint32_t>(nonce);
  input[15] = static_cast<std::uint32_t>(nonce >> 32);
  return input;
}

ChaChaBlock chacha_block(const ChaChaBlock& input, int rounds) {
  ChaChaBlock x = input;
  for (int done = 0; done < rounds; done += 2) {
    quarter_round(x[0], x[4], x[8], x[12]);
    quarter_round(x[1], x[5], x[9], x[13]);
    quarter_round(x[2], x[6], x[10], x[14]);
    quarter_round(x[3], x[7], x[11], x[15]);
    quarter_round(x[0], x[5], x[10], x[15]);
    quarter_round(x[1], x[6], x[11], x[12]);
    quarter_round(x[2], x[7], x[8], x[13]);
    quarter_round(x[3], x[4], x[9], x[14]);
  }
  std::ranges::transform(x, input, x.begin(), std::plus<>());
  return x;
}

}  // namespace unclone::inspect
