// PHP's Mersenne Twister, behind mt_rand, rand, shuffle and array_rand, and the generator of
// lcg_value. Both belong to the extension `random`, and start anew with each request. `mt_srand` is
// replaced, to tell who chose the seed.
#include <array>
#include <string_view>
#include <utility>

#include "hook.h"
#include "preload/draws.h"
#include "preload/module.h"
#include "preload/program.h"

// Null unless the program is, or is linked with, PHP.
// NOLINTNEXTLINE(*-non-const-global-variables)
extern "C" __attribute__((weak)) int (*zend_post_startup_cb)();

namespace unclone::runtimes {
namespace php {
namespace {

using Step = int(int type, int number);
using Handler = void(void* call, void* result);
using Twister = std::array<std::uint32_t, 624>;
using Lcg = std::array<std::int32_t, 2>;

/// zend_module_entry, as every extension since PHP 7 has it.
struct Extension {
  std::uint16_t size;
  std::uint32_t api;
  bool is_debug;
  bool has_threads;
  std::array<void*, 5> descriptions_and_start;
  Step* end;
  Step* start_request;
  std::array<void*, 3> others;
  std::size_t globals_size;
  void* globals;
};

/// In 8.2 and 8.3.
struct OlderGlobals {
  struct Status {
    std::size_t last_size;
    void* state;
  };
  Status* lcg;
  bool is_lcg_seeded;
  Status* twister;
  bool is_twister_seeded;
};

struct Globals {
  std::array<char, 24> flags_and_fallback;
  Lcg lcg;
  std::uint32_t position;
  std::uint32_t mode;
  Twister twister;
};

// NOLINTBEGIN(*-non-const-global-variables)
Extension* extension = nullptr;
Step* own_end = nullptr;
Step* own_start_request = nullptr;
Handler* own_srand = nullptr;
const char* (*active_class)(const char**) = nullptr;
const char* (*active_function)() = nullptr;
std::span<char> code;
Twister* twister = nullptr;
/// Null while the script has chosen the seed.
unclone_range* twister_range = nullptr;
unclone_range* lcg_range = nullptr;
unclone_range* engine_gap = nullptr;
bool has_drawn = false;
bool has_had_request = false;
// NOLINTEND(*-non-const-global-variables)

constexpr std::uint32_t kStatistical = UNCLONE_REFILL | UNCLONE_FRESH_ONLY;
constexpr const char* kUnknown = "this version or build of PHP is not recognised";

void leave_to_the_system() {
  if (twister_range == nullptr)
    twister_range = register_range(twister, sizeof *twister, kStatistical);
}

void run_srand(void* call, void* result) {
  if (twister == nullptr) return own_srand(call, result);
  const bool was_the_systems = twister_range != nullptr;
  unclone_withdraw(std::exchange(twister_range, nullptr));
  has_drawn = false;
  // A call that throws seeds nothing. These zeros show that, even if the last request left the
  // very state that this seed gives.
  Twister& state = *twister;
  const std::array before{state[0], state[1]};
  if (was_the_systems) state[0] = state[1] = 0;
  own_srand(call, result);
  const bool was_refused = was_the_systems && state[0] == 0 && state[1] == 0;
  if (was_refused) ::memcpy(state.data(), before.data(), sizeof before);
  if (has_drawn || was_refused) leave_to_the_system();
}

/// A function's handler stands before its extension, at a place that differs between versions.
bool replace_handler(const char* name) {
  auto* const fetch = in_program<void**(const char*, std::size_t)>("zend_fetch_function_str");
  if (fetch == nullptr) return false;
  void** const function = fetch(name, ::strlen(name));
  if (function == nullptr) return true;  // It is among disable_functions.
  for (std::size_t at = 4; at < 16; ++at) {
    if (function[at + 1] != extension) continue;
    own_srand =
        reinterpret_cast<Handler*>(std::exchange(function[at], reinterpret_cast<void*>(run_srand)));
    return true;
  }
  return false;
}

int start_request(int type, int number) {
  // Functions can be looked up only now. The two names have one handler.
  if (!std::exchange(has_had_request, true) &&
      !(replace_handler("mt_srand") && replace_handler("srand"))) {
    note_gap(kUnknown);
    twister = nullptr;
  }
  unclone_withdraw(std::exchange(engine_gap, nullptr));
  if (twister != nullptr) leave_to_the_system();
  return own_start_request(type, number);
}

/// The states may be freed next.
int end(int type, int number) {
  unclone_withdraw(std::exchange(twister_range, nullptr));
  unclone_withdraw(std::exchange(lcg_range, nullptr));
  return own_end ? own_end(type, number) : 0;
}

bool is_twister(const Twister& state) {
  // The first and the last word of the first block, for the algorithm's default seed.
  constexpr std::uint32_t kSeed = 5489;
  constexpr std::uint32_t kFirst = 2'601'187'879;
  constexpr std::uint32_t kLast = 3'518'038'711;
  auto* const seed = in_program<void(std::uint32_t)>("php_mt_srand");
  if (seed == nullptr) return false;
  seed(kSeed);
  // It marks both generators as unseeded.
  extension->start_request(0, 0);
  return state.front() == kFirst && state.back() == kLast;
}

bool watch_extension() {
  constexpr std::uint32_t kOldestApi = 20'220'829;
  constexpr std::uint32_t kNewestApi = 20'250'925;
  constexpr std::size_t kNameSize = sizeof "random" - 1;
  auto* const find = in_program<Extension**(void*, const char*, std::size_t)>("zend_hash_str_find");
  void* const extensions = find_in_program("module_registry");
  active_class = in_program<const char*(const char**)>("get_active_class_name");
  active_function = in_program<const char*()>("get_active_function_name");
  if (!find || !extensions || !active_class || !active_function) return false;
  Extension** const found = find(extensions, "random", kNameSize);
  if (found == nullptr) return false;
  extension = *found;
  if (extension->has_threads || extension->api < kOldestApi || extension->api > kNewestApi ||
      extension->start_request == nullptr) {
    return false;
  }

  void* lcg = nullptr;
  if (extension->globals_size == sizeof(Globals)) {
    lcg = &static_cast<Globals*>(extension->globals)->lcg;
    twister = &static_cast<Globals*>(extension->globals)->twister;
  } else if (extension->globals_size == sizeof(OlderGlobals)) {
    lcg = static_cast<OlderGlobals*>(extension->globals)->lcg->state;
    twister = static_cast<Twister*>(static_cast<OlderGlobals*>(extension->globals)->twister->state);
  }
  if (twister == nullptr || !is_twister(*twister)) return false;

  lcg_range = register_range(lcg, sizeof(Lcg), kStatistical);
  own_start_request = std::exchange(extension->start_request, start_request);
  own_end = std::exchange(extension->end, end);
  return true;
}

int after_start() {
  if (watch_extension()) {
    note_covered("php");
  } else {
    note_gap(kUnknown);
  }
  return 0;
}

/// Extensions that set this later call what they have replaced.
__attribute__((constructor)) void start() {
  if (&zend_post_startup_cb == nullptr) return;
  const int error = errno;
  code = Module::segment_at(find_in_program("zend_hash_str_find"));
  zend_post_startup_cb = after_start;
  errno = error;
}

void note_engine() {
  constexpr std::string_view kEngines = "Random\\Engine\\";
  constexpr std::string_view kWhy = "a Random\\Engine that was made without a seed is not renewed";
  const char* const function = has_had_request ? active_function() : nullptr;
  if (engine_gap == nullptr && function != nullptr && ::strcmp(function, "__construct") == 0 &&
      ::strncmp(active_class(nullptr), kEngines.data(), kEngines.size()) == 0) {
    engine_gap = unclone_register_witnessed(kWhy.data(), kWhy.size(), UNCLONE_UNCOVERED, nullptr);
  }
}

}  // namespace
}  // namespace php

/// Seeds, salts and random_bytes all come through one function.
void on_php_draw(const Draw& draw) {
  if (!lies_in(php::code, draw.caller)) return;
  php::has_drawn = true;
  php::note_engine();
  if (draw.size < kSmallestPool) account_for(draw);
}

}  // namespace unclone::runtimes
