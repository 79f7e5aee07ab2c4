// libgcrypt. Every draw asks for the PID, to notice a fork, and stirs the process's use of
// resources into the pool. The answers that libgcrypt gets are mixed with a salt that each restore
// refills. So the pool takes in the kernel's bytes before its next output, and the nonces and the
// DRBG are reseeded as after a fork. No memory of libgcrypt's is written.
#include "preload/gcrypt.h"

#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include "hook.h"
#include "preload/draws.h"
#include "preload/module.h"

namespace unclone::runtimes {
namespace gcrypt {
namespace {

struct Salt {
  std::uint32_t pid;
  std::array<unsigned char, sizeof(rusage)> usage;
};

struct Copy {
  const char* start;
  const char* end;
  /// A draw from the pool asks for the PID at its start and again, from here, at its end. If the
  /// two answers differ, libgcrypt aborts.
  const void* second_question;
};

/// A draw that seeds the pool goes through these, which shows where the second question is asked.
enum class Stage : std::uint8_t { none, has_seeded, has_stirred };

// NOLINTBEGIN(*-non-const-global-variables)
Salt salt;
/// A wheel may bring its own beside the system's.
std::array<Copy, 4> copies;
thread_local Stage stage = Stage::none;
thread_local std::uint32_t last_pid_salt = 0;
// NOLINTEND(*-non-const-global-variables)

Copy* copy_at(const void* caller) {
  for (Copy& copy : copies) {
    if (!std::less<const void*>()(caller, copy.start) && std::less<const void*>()(caller, copy.end))
      return &copy;
  }
  return nullptr;
}

bool take_over(const void* caller) {
  const Module module = Module::at(caller);
  if (!module.has_name("libgcrypt")) return false;
  // The names of its imports are among its constants.
  for (const char* const text : {"This is Libgcrypt 1.", "getpid", "getrusage"}) {
    if (module.find_constant(text) == nullptr) return false;
  }
  // The seed that it is drawing may be from before a restore that found nothing registered.
  if (!note_once(UNCLONE_REFILL, &salt, sizeof salt) || !draw_from_kernel(&salt, sizeof salt))
    return false;
  module.keep_loaded();
  const std::span code = Module::segment_at(caller);
  for (Copy& copy : copies) {
    if (!__sync_bool_compare_and_swap(&copy.start, nullptr, code.data())) continue;
    __atomic_store_n(&copy.end, code.data() + code.size(), __ATOMIC_RELEASE);
    last_pid_salt = 0;
    account_for(caller);
    return true;
  }
  return false;
}

}  // namespace

UNCLONE_REPLACE(int, getrusage, int who, unsigned char* usage) {
  const long result = ask_kernel(SYS_getrusage, who, reinterpret_cast<long>(usage), 0);
  if (copy_at(__builtin_return_address(0)) != nullptr) {
    std::ranges::transform(salt.usage, std::span(usage, sizeof(rusage)), usage, std::bit_xor());
    if (stage == Stage::has_seeded) stage = Stage::has_stirred;
  }
  return static_cast<int>(with_errno(result));
}

}  // namespace gcrypt

std::uint32_t pid_salt_for(const void* caller) {
  using namespace gcrypt;  // NOLINT(*-using-namespace)
  Copy* const copy = copy_at(caller);
  if (copy == nullptr) return 0;
  if (std::exchange(stage, Stage::none) == Stage::has_stirred) copy->second_question = caller;
  if (caller != copy->second_question) last_pid_salt = salt.pid;
  return last_pid_salt;
}

void on_gcrypt_draw(const Draw& draw) {
  using namespace gcrypt;  // NOLINT(*-using-namespace)
  if (copy_at(draw.caller) || (draw.is_first && take_over(draw.caller))) stage = Stage::has_seeded;
}

}  // namespace unclone::runtimes
