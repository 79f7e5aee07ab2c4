// The C library's drand48, lrand48 and mrand48. A draw loads their whole state and stores it back,
// which would undo a refill. So a restore leaves a new state beside it, for the next draw to take.
#include <array>

#include "hook.h"
#include "preload/module.h"
#include "preload/seeds.h"

namespace unclone::runtimes::c_rand48 {
namespace {

using Word = unsigned short;
using State = std::array<Word, 3>;

struct Library {
  double (*drand48)();
  long (*lrand48)();
  long (*mrand48)();
  void (*srand48)(long);
  void (*lcong48)(Word*);
  Word* (*seed48)(Word*);
};

// NOLINTBEGIN(*-non-const-global-variables)
Library library;
/// Not 0 at first, so that the first call looks up the library's functions.
std::uint64_t new_state = 1;
bool is_systems = false;
/// What seed48 last handed out of the system's. Putting that back is no seed of the program's.
std::uint64_t saved = UINT64_MAX;
// NOLINTEND(*-non-const-global-variables)

std::uint64_t value_of(const Word* state) {
  std::uint64_t value = 0;
  ::memcpy(&value, state, sizeof(State));
  return value;
}

__attribute__((noinline, cold)) void take_new_state() {
  if (__atomic_load_n(&library.seed48, __ATOMIC_ACQUIRE) == nullptr) {
    find_next(library.drand48, "drand48");
    find_next(library.lrand48, "lrand48");
    find_next(library.mrand48, "mrand48");
    find_next(library.srand48, "srand48");
    find_next(library.lcong48, "lcong48");
    find_next(library.seed48, "seed48");
  }
  const std::uint64_t value = __atomic_exchange_n(&new_state, 0, __ATOMIC_SEQ_CST);
  if (value == 0 || !is_systems) return;
  State state{};
  ::memcpy(&state, &value, sizeof state);
  library.seed48(state.data());
}

const Library& renewed() {
  if (__atomic_load_n(&new_state, __ATOMIC_ACQUIRE) != 0) [[unlikely]]
    take_new_state();
  return library;
}

const Library& to_seed(bool by_the_system) {
  renewed();
  is_systems = by_the_system;
  static bool is_registered = false;
  if (by_the_system && !__atomic_exchange_n(&is_registered, true, __ATOMIC_RELAXED))
    register_range(&new_state, sizeof new_state, UNCLONE_REFILL | UNCLONE_FRESH_ONLY);
  return library;
}

}  // namespace

UNCLONE_REPLACE(double, drand48) {
  return renewed().drand48();
}

UNCLONE_REPLACE(long, lrand48) {
  return renewed().lrand48();
}

UNCLONE_REPLACE(long, mrand48) {
  return renewed().mrand48();
}

UNCLONE_REPLACE(void, srand48, long seed) {
  to_seed(is_systems_seed(seed, __builtin_return_address(0))).srand48(seed);
}

UNCLONE_REPLACE(Word*, seed48, Word* state) {
  const void* const caller = __builtin_return_address(0);
  const std::uint64_t seed = value_of(state);
  const bool was_systems = is_systems;
  Word* const before =
      to_seed(seed == saved || is_systems_seed(seed, caller) || is_systems_seed(seed >> 16, caller))
          .seed48(state);
  if (was_systems) saved = value_of(before);
  return before;
}

UNCLONE_REPLACE(void, lcong48, Word* parameters) {
  to_seed(false).lcong48(parameters);
}

}  // namespace unclone::runtimes::c_rand48
