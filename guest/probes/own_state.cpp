#include "probes/own_state.h"

#include <unclone.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "base/random.h"
#include "base/text/text.h"

namespace unclone::probes {
namespace {

using Key = std::array<char, 16>;

Result<std::string> read_generation() {
  static const volatile char* const kGeneration = unclone_map_generation();
  if (kGeneration == nullptr) return fail(Fault::guest, "the generation cannot be mapped");
  std::string digits(32, '\0');
  std::copy_n(kGeneration, digits.size(), digits.begin());
  return digits;
}

/// Reseeds when it finds its page zeroed, as BoringSSL and AWS-LC do.
Result<std::string> read_wipe_on_fork() {
  static void* const kPage =
      ::mmap(nullptr, sizeof(Key), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (::madvise(kPage, sizeof(Key), MADV_WIPEONFORK) != 0) return fail_errno("mark a page");
  Key& key = *static_cast<Key*>(kPage);
  if (key == Key{}) fill_random(key);
  return to_hex({key.data(), key.size()});
}

Result<std::string> read_registered_memory() {
  static Key key{};
  static const unclone_range* const kRange = unclone_register(&key, sizeof key, UNCLONE_REFILL);
  if (kRange == nullptr) return fail_errno("register a key");
  if (key == Key{}) fill_random(key);
  return to_hex({key.data(), key.size()});
}

Result<std::string> first_line_of(const char* path) {
  std::string line;
  if (std::getline(std::ifstream(path), line)) return line;
  return fail(Fault::guest, "nothing was written to {}", path);
}

constexpr std::array kOwnState = {
    Reading{"generation", read_generation},
    Reading{"wipe_on_fork", read_wipe_on_fork},
    Reading{"registered_memory", read_registered_memory},
    Reading{"after_restore_hook", [] { return first_line_of("/run/audit/hooked"); }},
    // A FIFO, so the answer is that of the shell which runs now.
    Reading{"restarted_process", [] { return first_line_of("/run/audit/restarted"); }},
};

}  // namespace

std::span<const Reading> own_state_readings() {
  return kOwnState;
}

}  // namespace unclone::probes
