// GnuTLS 3.6 to 3.8. Each thread has generators of its own, which ask for the time at the start of
// every draw, through a function that may be replaced. This one has them reseeded, by
// gnutls_rnd_refresh, at the thread's first draw after a restore. No memory of GnuTLS's is written.
#include <algorithm>
#include <array>
#include <ctime>

#include "hook.h"
#include "preload/draws.h"
#include "preload/module.h"
#include "witnessed_key.h"

// Its address is taken at once, also in a program that has a loader but no C library.
#pragma weak time

namespace unclone::runtimes {
namespace gnutls {
namespace {

using Clock = std::time_t(std::time_t*);

struct Datum {
  void* bytes;
  unsigned size;
};

/// A wheel may bring its own beside the system's.
struct Copy {
  const void* base;
  void (*refresh)();
};

// NOLINTBEGIN(*-non-const-global-variables)
std::array<Copy, 4> copies;
/// Every restore refills it.
std::uint64_t generation = 0;
thread_local std::uint64_t threads_generation = 0;
Clock* programs_clock = ::time;
/// An address in the copy that started last.
const void* latest = nullptr;
// NOLINTEND(*-non-const-global-variables)

__attribute__((noinline, cold)) void refresh_thread() {
  threads_generation = __atomic_load_n(&generation, __ATOMIC_ACQUIRE);
  for (const Copy& copy : copies) {
    if (auto* const refresh = __atomic_load_n(&copy.refresh, __ATOMIC_ACQUIRE)) refresh();
  }
}

std::time_t tell_time(std::time_t* now) {
  if (threads_generation != __atomic_load_n(&generation, __ATOMIC_RELAXED)) [[unlikely]]
    refresh_thread();
  return programs_clock(now);
}

bool is_taken_over(const Module& module) {
  return std::ranges::count(copies, module.base(), &Copy::base) > 0;
}

bool take_over(const Module& module) {
  auto* const has_version = module.exported<const char*(const char*)>("gnutls_check_version");
  auto* const is_in_fips_mode = module.exported<unsigned()>("gnutls_fips140_mode_enabled");
  auto* const set_clock = module.exported<void(Clock*)>("gnutls_global_set_time_function");
  auto* const refresh = module.exported<void()>("gnutls_rnd_refresh");
  // The generator for FIPS is another, which does not ask for the time.
  if (!has_version || !is_in_fips_mode || !set_clock || !refresh || !has_version("3.6.13") ||
      has_version("3.9.0") || is_in_fips_mode() != 0 ||
      !note_once(UNCLONE_REFILL, &generation, sizeof generation)) {
    return false;
  }
  module.keep_loaded();
  for (Copy& copy : copies) {
    if (!__sync_bool_compare_and_swap(&copy.base, nullptr, module.base())) continue;
    __atomic_store_n(&copy.refresh, refresh, __ATOMIC_RELEASE);
    set_clock(tell_time);
    return true;
  }
  return false;
}

/// A copy that a plug-in has brought is not among the next definitions.
template <class Function>
Function* find_replaced(const char* name, const void* caller) {
  auto* found = reinterpret_cast<Function*>(next_definition(name));
  for (const void* const within : {caller, latest}) {
    if (found == nullptr) found = Module::at(within).exported<Function>(name);
  }
  return found;
}

}  // namespace

/// The program's clock goes behind ours.
UNCLONE_REPLACE(void, gnutls_global_set_time_function, Clock* own_clock) {
  programs_clock = own_clock;
  auto* const set_clock =
      find_replaced<void(Clock*)>("gnutls_global_set_time_function", __builtin_return_address(0));
  if (set_clock != nullptr) set_clock(tell_time);
}

/// A server's master key, from which each connection derives its keys for tickets.
UNCLONE_REPLACE(int, gnutls_session_ticket_key_generate, Datum* key) {
  auto* const generate =
      find_replaced<int(Datum*)>("gnutls_session_ticket_key_generate", __builtin_return_address(0));
  const int result = generate ? generate(key) : -1;
  if (result == 0) renew_while_unchanged(key->bytes, key->size);
  return result;
}

}  // namespace gnutls

/// Each thread draws two keys before its first output.
void on_gnutls_draw(const Draw& draw) {
  // As it starts, it only tries whether getrandom works.
  if (!draw.is_first || (draw.size != 1 && draw.size != 64)) return;
  const Module module = Module::at(draw.caller);
  if (!module.has_name("libgnutls")) return;
  gnutls::latest = draw.caller;
  if (draw.size == 1) return account_for(draw);
  if (!gnutls::is_taken_over(module) && !gnutls::take_over(module)) return;
  // The keys may be from before a restore that found nothing registered.
  draw_from_kernel(const_cast<void*>(draw.bytes), draw.size);  // NOLINT(*-const-cast)
  account_for(draw.caller);
}

}  // namespace unclone::runtimes
