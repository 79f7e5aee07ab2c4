// The servers of Redis and Valkey. Their random commands draw from a Mersenne Twister and from the
// C library, and no client can seed either. IDs and ACL GENPASS come from a secret of 64 bytes.
#include "hook.h"
#include "preload/draws.h"
#include "preload/module.h"
#include "preload/program.h"
#include "preload/seeds.h"

// Null unless the program is such a server.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" __attribute__((weak)) void srandmemberCommand(void*);

namespace unclone::runtimes {
namespace redis {
namespace {

constexpr std::size_t kTwisterWords = 312;
constexpr std::size_t kSecretBytes = 64;

std::span<char> server_variables() {
  return Module::segment_at(find_in_program("server"));
}

/// It shows itself when it is given a known seed. The server gives it another as it starts.
std::uint64_t* find_twister(void (*seed)(std::uint64_t)) {
  std::uint64_t expected = 0x6a09'e667'f3bc'c908;
  seed(expected);
  const std::span<char> variables = server_variables();
  std::uint64_t* const words = find_word(variables, expected);
  if (words == nullptr || !lies_in(variables, words + kTwisterWords - 1)) return nullptr;
  for (std::size_t at = 1; at < kTwisterWords; ++at) {
    expected = (6'364'136'223'846'793'005 * (expected ^ (expected >> 62))) + at;
    if (words[at] != expected) return nullptr;
  }
  return words;
}

__attribute__((constructor)) void start() {
  if (srandmemberCommand == nullptr) return;
  const int error = errno;
  take_all_seeds_for_the_systems();
  // Versions before 6.2 have only the C library's generator.
  if (auto* const seed = in_program<void(std::uint64_t)>("init_genrand64")) {
    if (std::uint64_t* const words = find_twister(seed)) {
      register_range(words, kTwisterWords * sizeof *words, UNCLONE_REFILL | UNCLONE_FRESH_ONLY);
    } else {
      note_gap("this version of Redis is not recognised");
    }
  }
  errno = error;
}

}  // namespace
}  // namespace redis

/// The secret is the server's first draw, which goes straight into a static variable. Draws only
/// read it. The seed of the hash tables is a copy of an early output, and so stays.
void on_redis_draw(const Draw& draw) {
  static bool has_secret = false;
  if (srandmemberCommand == nullptr || draw.size != redis::kSecretBytes || has_secret ||
      !lies_in(Module::segment_at(reinterpret_cast<void*>(srandmemberCommand)), draw.caller)) {
    return;
  }
  has_secret = true;
  void* const secret = const_cast<void*>(draw.bytes);  // NOLINT(*-const-cast)
  // It is drawn again, as a capture may have come between the first draw and the registration.
  if (lies_in(redis::server_variables(), secret) &&
      register_range(secret, redis::kSecretBytes, UNCLONE_REFILL) != nullptr &&
      draw_from_kernel(secret, redis::kSecretBytes)) {
    account_for(draw);
  } else {
    note_cryptographic_gap("the secret behind Redis's IDs and passwords is not renewed");
  }
}

}  // namespace unclone::runtimes
