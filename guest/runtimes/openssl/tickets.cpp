#include "openssl/tickets.h"

#include <pthread.h>
#include <search.h>

#include <array>
#include <cstdlib>
#include <functional>

#include "hook.h"
#include "openssl/ticket_pattern.h"
#include "preload/module.h"
#include "preload/program.h"
#include "witnessed_key.h"

namespace unclone::runtimes {
namespace {

/// The keys' name, the HMAC key, the AES key, and the key for stateless cookies.
constexpr std::array<size_t, 4> kKeySizes = {16, 32, 32, 32};

struct Context {
  void* object;
  /// SSL_CTX_flush_sessions, once the context is complete.
  void (*flush)(void*, long);
  size_t keys_drawn;
  std::array<char*, kKeySizes.size()> keys;
  std::array<unclone_range*, kKeySizes.size()> ranges;
  std::array<std::array<char, 32>, kKeySizes.size()> witnesses;
};

// NOLINTBEGIN(*-non-const-global-variables)
pthread_mutex_t contexts_mutex = PTHREAD_MUTEX_INITIALIZER;
thread_local int times_locked = 0;
void* contexts = nullptr;
/// Wiped by every restore.
bool caches_are_own = true;

thread_local Context* being_made = nullptr;
thread_local int suspect_draws = 0;
thread_local TicketPattern pattern;
// NOLINTEND(*-non-const-global-variables)

/// Recursive, as dropping a session calls the program back. glibc and musl agree only on the bytes
/// of a plain mutex.
void lock_contexts() {
  if (times_locked++ == 0) ::pthread_mutex_lock(&contexts_mutex);
}

void unlock_contexts() {
  if (--times_locked == 0) ::pthread_mutex_unlock(&contexts_mutex);
}

struct Lock {
  Lock() { lock_contexts(); }
  Lock(const Lock&) = delete;
  ~Lock() { unlock_contexts(); }
};

int compare(const void* left, const void* right) {
  const void* const one = static_cast<const Context*>(left)->object;
  const void* const other = static_cast<const Context*>(right)->object;
  if (one == other) return 0;
  return std::less()(one, other) ? -1 : 1;
}

bool is_expected(const Context& context, const char* key, size_t size) {
  const size_t number = context.keys_drawn;
  if (size != kKeySizes[number]) return false;
  if (number == 1) return true;  // The two secret keys have an allocation of their own.
  if (number == 2) return key == context.keys[1] + kKeySizes[1];
  return reinterpret_cast<uintptr_t>(key) - reinterpret_cast<uintptr_t>(context.object) <
         kLargestContext;
}

void register_keys(Context& context) {
  // A context points to its method, a constant of the libssl that made it: in its second word, and
  // before OpenSSL 3 in its first.
  decltype(context.flush) flush = nullptr;
  for (const void* const word : std::span(static_cast<void**>(context.object), 2)) {
    if (!flush) flush = Module::at(word).exported<void(void*, long)>("SSL_CTX_flush_sessions");
  }
  if (flush == nullptr) note_gap("its cache of TLS sessions cannot be reached");

  for (size_t at = 0; at < kKeySizes.size(); ++at) {
    char* const witness = context.witnesses[at].data();
    context.ranges[at] = register_range(context.keys[at], kKeySizes[at], UNCLONE_REFILL, witness);
    draw_with_witness(context.keys[at], witness, kKeySizes[at]);
  }
  const Lock lock;
  context.flush = flush;
}

}  // namespace

void expect_ticket_keys(void* object) {
  auto* const context = static_cast<Context*>(::calloc(1, sizeof(Context)));
  if (context != nullptr) context->object = object;
  static bool is_set_up = false;
  if (!__atomic_exchange_n(&is_set_up, true, __ATOMIC_RELAXED)) {
    register_range(&caches_are_own, 1, UNCLONE_WIPE);
    // A child must not inherit the mutex from a thread that it does not have.
    around_forks(lock_contexts, unlock_contexts, unlock_contexts);
  }
  const Lock lock;
  if (context == nullptr || ::tsearch(context, &contexts, compare) == nullptr) {
    ::free(context);
    return note_cryptographic_gap("a TLS context could not be registered");
  }
  being_made = context;
}

void suspect_ticket_keys() {
  suspect_draws = 2;
}

void notice_draw(void* buffer, size_t size) {
  if (suspect_draws > 0) {
    --suspect_draws;
    pattern.notice(buffer, size);
    if (pattern.ends_in_pair()) TicketPattern::note_unreachable();
  }
  Context* const context = being_made;
  if (context == nullptr) return;
  if (!is_expected(*context, static_cast<char*>(buffer), size)) {
    being_made = nullptr;
    return note_cryptographic_gap("the layout of its TLS contexts is not recognised");
  }
  context->keys[context->keys_drawn++] = static_cast<char*>(buffer);
  if (context->keys_drawn < kKeySizes.size()) return;
  being_made = nullptr;
  register_keys(*context);
}

void forget_context(void* object) {
  const Context wanted{.object = object};
  const Lock lock;
  auto* const* const found = static_cast<Context**>(::tfind(&wanted, &contexts, compare));
  if (found == nullptr) return;
  Context* const context = *found;
  ::tdelete(&wanted, &contexts, compare);
  if (being_made == context) being_made = nullptr;
  for (unclone_range* const range : context->ranges) unclone_withdraw(range);
  context->witnesses = {};
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  ::free(context);
}

void drop_sessions_if_restored() {
  // Taken every time, so that no connection gets ahead of another thread's flush.
  const Lock lock;
  if (__atomic_exchange_n(&caches_are_own, true, __ATOMIC_SEQ_CST)) return;
  ::twalk(contexts, [](const void* node, VISIT visit, int /*depth*/) {
    const Context& context = **static_cast<Context* const*>(node);
    if ((visit == postorder || visit == leaf) && context.flush) context.flush(context.object, 0);
  });
}

}  // namespace unclone::runtimes
