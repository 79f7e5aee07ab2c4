// SQLite since 3.40, as a library or inside any other module. Its generator is ChaCha20 in a static
// variable, and it reads the key straight into its place, which shows where that is. A restore
// clears the first word, as sqlite3_randomness(0, NULL) does, and SQLite seeds itself again.
// finders/sqlite.cpp has the older versions, and programs without the hooks.
#include <string_view>

#include "hook.h"
#include "preload/draws.h"
#include "preload/module.h"

namespace unclone::runtimes {

void on_sqlite_draw(const Draw& draw) {
  constexpr std::string_view kConstants = "expand 32-byte k";
  constexpr std::size_t kKeyAndNonce = 44;
  if (draw.size != kKeyAndNonce) return;
  auto* const key = static_cast<char*>(const_cast<void*>(draw.bytes));  // NOLINT(*-const-cast)
  char* const state = key - kConstants.size();
  const Module module = Module::at(draw.caller);
  // A restore may have cleared the first word again already.
  if (module.base() == nullptr || Module::at(state).base() != module.base() ||
      ::memcmp(state + 4, &kConstants[4], kConstants.size() - 4) != 0) {
    return;
  }
  if (!is_noted(UNCLONE_WIPE, state)) {
    if (module.find_constant("SQLite format 3") == nullptr) return;
    module.keep_loaded();
    if (register_range(state, 4, UNCLONE_WIPE) == nullptr) return;
    // The key may be from before a restore that found nothing registered.
    draw_from_kernel(key, kKeyAndNonce);
  }
  account_for(draw);
}

}  // namespace unclone::runtimes
