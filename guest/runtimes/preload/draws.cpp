#include "preload/draws.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "hook.h"

namespace unclone::runtimes {
namespace {

/// Called by name, so that the few instructions by which each passes over a draw are inlined.
void tell_listeners(const Draw& draw) {
  on_openssl_draw(draw);
  on_gcrypt_draw(draw);
  on_gnutls_draw(draw);
  on_nss_draw(draw);
  on_seed_draw(draw);
  on_sqlite_draw(draw);
  on_perl_draw(draw);
  on_php_draw(draw);
  on_redis_draw(draw);
  on_ruby_draw(draw);
}

// Only the agent reads it.
// NOLINTNEXTLINE(*-non-const-global-variables)
__attribute__((used, section(".large.draws"))) notes::DrawTable draw_table;

/// The draw that the listeners have, until one accounts for it. It is counted only afterwards, so
/// that a capture in between names nobody.
thread_local const Draw* uncounted = nullptr;  // NOLINT(*-non-const-global-variables)

/// So that code which draws in every size takes only a few entries.
std::uint32_t recorded_size(std::size_t size) {
  return static_cast<std::uint32_t>(std::bit_floor(std::min<std::size_t>(size, 64)));
}

/// Threads that race may take two entries for one site, or miss a count. Neither hides a module.
notes::DrawSite* find_site(std::uint64_t caller, std::uint32_t size, bool may_take) {
  for (notes::DrawSite& site : draw_table.sites) {
    if (site.caller == caller && site.size == size) return &site;
    if (site.caller != 0) continue;
    if (!may_take) return nullptr;
    if (!__sync_bool_compare_and_swap(&site.caller, 0, caller)) continue;
    site.size = size;
    return &site;
  }
  if (may_take) draw_table.has_overflowed = 1;
  return nullptr;
}

}  // namespace

void record(Draw draw) {
  const auto caller = reinterpret_cast<std::uint64_t>(draw.caller);
  notes::DrawSite* const site = find_site(caller, recorded_size(draw.size), true);
  if (site != nullptr) {
    const auto thread = reinterpret_cast<std::uint64_t>(__builtin_thread_pointer());
    draw.is_first = site->longest_run == 0;
    if (site->thread != thread) site->run = 0;
    site->thread = thread;
    site->run += site->run < UINT16_MAX ? 1 : 0;
    site->longest_run = std::max(site->longest_run, site->run);
    // A flag counts only if every draw has it.
    site->flags = draw.is_first ? draw.flags : site->flags & draw.flags;
  }
  const int error = errno;
  const Draw* const outer = std::exchange(uncounted, &draw);
  tell_listeners(draw);
  if (std::exchange(uncounted, outer) != nullptr && site != nullptr)
    site->count += site->count < UINT32_MAX ? 1 : 0;
  errno = error;
}

void account_for(const Draw& draw) {
  if (&draw == uncounted) {
    uncounted = nullptr;
    return;
  }
  notes::DrawSite* const site =
      find_site(reinterpret_cast<std::uint64_t>(draw.caller), recorded_size(draw.size), false);
  if (site != nullptr && site->count > 0) --site->count;
}

std::uint32_t times_drawn(const void* caller, std::size_t size) {
  const notes::DrawSite* const site =
      find_site(reinterpret_cast<std::uint64_t>(caller), recorded_size(size), false);
  return site ? site->count : 0;
}

}  // namespace unclone::runtimes
