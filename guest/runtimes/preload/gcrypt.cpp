// libgcrypt. Every draw asks for the PID, to notice a fork, and stirs the process's use of
// resources into the pool. The answers that libgcrypt gets are mixed with a salt that each restore
// refills. So the pool takes in the kernel's bytes before its next output, and the nonces and the
// DRBG are reseeded as after a fork. No memory of libgcrypt's is written.
//
// A draw from the pool asks for the PID again at its end, and aborts if the answer has changed. So
// a thread gets a new answer only at the calls that are known to begin a draw.
#include "preload/gcrypt.h"

#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <functional>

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
  int (*control)(int, ...);
  /// Its calls of getpid.
  const void* pool_begins;
  const void* pool_ends;
  const void* nonce_begins;

  bool holds(const void* code) const {
    return !std::less<>()(code, start) && std::less<>()(code, end);
  }

  bool uses_pool() const {
    constexpr int kGetCurrentType = 66;
    constexpr int kStandard = 1;
    int type = kStandard;
    control(kGetCurrentType, &type);
    return type == kStandard;
  }
};

// NOLINTBEGIN(*-non-const-global-variables)
Salt salt;
/// A wheel may bring its own beside the system's.
std::array<Copy, 4> copies;
/// From different places, the latest first. A copy is heard of only in the middle of a draw.
thread_local std::array<PidCall, 5> calls;
thread_local std::uint32_t pid_salt = 0;
thread_local const Copy* has_stirred = nullptr;
// NOLINTEND(*-non-const-global-variables)

Copy* copy_at(const void* caller) {
  auto* const found =
      std::ranges::find_if(copies, [&](const Copy& copy) { return copy.holds(caller); });
  return found == copies.end() ? nullptr : found;
}

/// The first draw from the pool is ending. It began with the earliest call from the same frame,
/// and only a nonce can have asked before that.
void learn_calls(Copy& copy) {
  copy.pool_ends = calls[0].caller;
  const void* before = nullptr;
  for (std::size_t at = calls.size() - 1; at > 0; --at) {
    if (!copy.holds(calls[at].caller)) continue;
    if (calls[at].frame == calls[0].frame) {
      copy.pool_begins = calls[at].caller;
      copy.nonce_begins = before;
      return;
    }
    before = calls[at].caller;
  }
  note_cryptographic_gap("this version of libgcrypt is not recognised");
}

bool take_over(const Module& module, const void* caller) {
  // The names of its imports are among its constants.
  for (const char* const text : {"This is Libgcrypt 1.", "getpid", "getrusage"}) {
    if (module.find_constant(text) == nullptr) return false;
  }
  auto* const control = module.exported<int(int, ...)>("gcry_control");
  // The seed that it is drawing may be from before a restore that found nothing registered.
  if (control == nullptr || !note_once(UNCLONE_REFILL, &salt, sizeof salt) ||
      !draw_from_kernel(&salt.usage, sizeof salt.usage)) {
    return false;
  }
  module.keep_loaded();
  const std::span code = Module::segment_at(caller);
  for (Copy& copy : copies) {
    if (!__sync_bool_compare_and_swap(&copy.start, nullptr, code.data())) continue;
    copy.control = control;
    __atomic_store_n(&copy.end, code.data() + code.size(), __ATOMIC_RELEASE);
    pid_salt = 0;  // As it was at the start of this draw.
    return true;
  }
  return false;
}

}  // namespace

UNCLONE_REPLACE(int, getrusage, int who, unsigned char* usage) {
  const long result = ask_kernel(SYS_getrusage, who, reinterpret_cast<long>(usage), 0);
  if (const Copy* const copy = copy_at(__builtin_return_address(0))) {
    std::ranges::transform(salt.usage, std::span(usage, sizeof(rusage)), usage, std::bit_xor());
    has_stirred = copy;
  }
  return static_cast<int>(with_errno(result));
}

}  // namespace gcrypt

std::uint32_t pid_salt_for(PidCall call) {
  using namespace gcrypt;  // NOLINT(*-using-namespace)
  const void* const before = calls[0].caller;
  // NOLINTNEXTLINE(modernize-use-ranges): that one is new in C++23
  if (call.caller != before) std::shift_right(calls.begin(), calls.end(), 1);
  calls[0] = call;
  Copy* const copy = copy_at(call.caller);
  if (copy == nullptr) return 0;
  if (copy->pool_ends == nullptr && has_stirred == copy) learn_calls(*copy);
  // The first nonce is seeded from the pool.
  if (call.caller == copy->pool_begins && copy->nonce_begins == nullptr && copy->holds(before) &&
      before != copy->pool_ends) {
    copy->nonce_begins = before;
  }
  if (pid_salt != salt.pid && (call.caller == copy->pool_begins ||
                               call.caller == copy->nonce_begins || !copy->uses_pool())) {
    pid_salt = salt.pid;
  }
  return pid_salt;
}

void on_gcrypt_draw(const Draw& draw) {
  if (!draw.is_first || gcrypt::copy_at(draw.caller) != nullptr) return;
  const Module module = Module::at(draw.caller);
  if (module.has_name("libgcrypt") && gcrypt::take_over(module, draw.caller))
    account_for(draw.caller);
}

}  // namespace unclone::runtimes
