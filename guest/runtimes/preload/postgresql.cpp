// PostgreSQL's random(), and the generator that each of its processes has for its own choices.
//
// A session seeds random() at its first use, unless a flag says that it has a seed. The hook seeds
// it when the process starts, and gives the flag a value that setseed() never does.
#include <array>

#include "hook.h"
#include "preload/module.h"
#include "preload/program.h"
#include "preload/seeds.h"

// Null unless the program is the server.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" __attribute__((weak)) void PostmasterMain(int, char**);

namespace unclone::runtimes::postgresql {
namespace {

using State = std::array<std::uint64_t, 2>;

/// FunctionCallInfoBaseData, with one argument.
struct Call {
  std::array<void*, 4> context;
  double argument;
  bool is_null;
};

constexpr std::size_t kSetSeedBytes = 256;
constexpr char kSetByProgram = 1;
constexpr char kSetBySystem = 3;

// NOLINTBEGIN(*-non-const-global-variables)
void (*set_seed)(Call*) = nullptr;
State* state = nullptr;
char* flag = nullptr;
notes::Guard session_guard;
notes::Guard seeding_guard;
notes::Guard global_guard;
// NOLINTEND(*-non-const-global-variables)

void seed_from_system() {
  if (*flag != kSetByProgram) *flag = draw_from_kernel(state, sizeof *state) ? kSetBySystem : 0;
}

/// setseed() shows the state and the flag by what it does to them.
bool find_session_generator(std::span<char> variables) {
  set_seed = in_program<void(Call*)>("setseed");
  auto* const draw = in_program<void(Call*)>("drandom");
  auto* const expand = in_program<void(State*, double)>("pg_prng_fseed");
  if (!set_seed || !draw || !expand) return false;
  // movb $1, flag(%rip)
  flag = variable_in({reinterpret_cast<const char*>(set_seed), kSetSeedBytes}, "\xc6\x05", "\x01");
  if (!lies_in(variables, flag) || *flag != 0) return false;

  Call call{.argument = 0.5};
  State expected{};
  expand(&expected, call.argument);
  set_seed(&call);
  if (*flag != kSetByProgram) return false;
  *flag = 0;
  state = reinterpret_cast<State*>(find_word(variables, expected[0]));
  if (state == nullptr || *state != expected) return false;

  // A compiler may test the flag for 1 alone.
  seed_from_system();
  draw(&call);
  if (*flag == kSetBySystem) return true;
  *flag = 0;
  return false;
}

__attribute__((constructor)) void start() {
  if (PostmasterMain == nullptr) return;
  const int error = errno;
  // No query seeds the C library's generator. Each process does, for the sake of extensions.
  take_all_seeds_for_the_systems();
  auto* const global = in_program<State>("pg_global_prng_state");
  const auto* const step = in_program<const char>("pg_prng_double");
  if (global != nullptr && step != nullptr && find_session_generator(Module::segment_at(global))) {
    // The other functions that draw are its neighbours.
    global_guard.set_draw(step - 1024, 1536);
    session_guard = global_guard;
    session_guard.flag = reinterpret_cast<std::uintptr_t>(flag);
    session_guard.mask = 0xff;
    session_guard.values = {kSetBySystem, kSetBySystem};
    register_guarded(state, sizeof *state, session_guard);
    // setseed() sets the flag after the state, so a thread must be out of that too.
    seeding_guard = session_guard;
    seeding_guard.set_draw(reinterpret_cast<const void*>(set_seed), kSetSeedBytes);
    register_guarded(state, sizeof *state, seeding_guard);
    register_guarded(global, sizeof *global, global_guard);
    around_forks(nullptr, nullptr, seed_from_system);
  } else {
    note_gap("this version or build of PostgreSQL is not recognised");
  }
  errno = error;
}

}  // namespace
}  // namespace unclone::runtimes::postgresql
