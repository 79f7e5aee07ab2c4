// Perl's rand. Each interpreter has a state of 48 bits, which it seeds from /dev/urandom at its
// first use, or in `srand`. That operator is replaced, to tell who chose the seed.
#include <cstdlib>
#include <utility>

#include "hook.h"
#include "preload/draws.h"
#include "preload/module.h"
#include "preload/program.h"

// The function of each operator. Null unless the program is, or is linked with, Perl.
// NOLINTNEXTLINE(*-avoid-c-arrays, *-non-const-global-variables, readability-identifier-naming)
extern "C" __attribute__((weak)) void* (*PL_ppaddr[])(void* interpreter);

namespace unclone::runtimes {
namespace perl {
namespace {

constexpr std::size_t kStateBytes = 6;
constexpr const char* kUnknown = "this version of Perl is not recognised";

struct Interpreter {
  /// Its variables. In a build without threads those are global, and this is the state itself.
  char* variables;
  unclone_range* range;
  bool has_chosen_seed;
  Interpreter* next;
};

// NOLINTBEGIN(*-non-const-global-variables)
void* (*own_srand)(void*) = nullptr;
void (*call_atexit)(void*, void*, void*) = nullptr;
char* global_state = nullptr;
const unsigned* thread_key = nullptr;
void* (*get_specific)(unsigned) = nullptr;
std::size_t state_offset = 0;
bool has_seed_in_environment = false;
bool has_drawn = false;
std::span<char> code;
notes::Guard guard;
/// Threads add to the list at once, so an entry is never taken out, but used again.
Interpreter* interpreters = nullptr;
// NOLINTEND(*-non-const-global-variables)

/// The state is the field that `srand` addresses, and it stands before one that starts at 60.
std::size_t find_state_offset(const char* variables) {
  constexpr std::uint64_t kDumpLength = 60;
  constexpr std::size_t kSrandBytes = 1024;
  const auto* const size = in_program<const std::uint16_t>("PL_interp_size");
  const auto* const words = reinterpret_cast<const std::uint64_t*>(variables);
  for (std::uint32_t at = 1024; size != nullptr && at + 16 <= *size; at += 8) {
    if (words[(at / 8) + 1] == kDumpLength && words[at / 8] == 0 &&
        ::memmem(reinterpret_cast<const void*>(own_srand), kSrandBytes, &at, sizeof at)) {
      return at;
    }
  }
  return 0;
}

Interpreter* find_interpreter(const char* variables) {
  Interpreter* found = __atomic_load_n(&interpreters, __ATOMIC_ACQUIRE);
  while (found != nullptr && found->variables != variables) found = found->next;
  return found;
}

Interpreter* add_interpreter(char* variables) {
  while (Interpreter* const unused = find_interpreter(nullptr)) {
    if (__sync_bool_compare_and_swap(&unused->variables, nullptr, variables)) return unused;
  }
  auto* const added = static_cast<Interpreter*>(::calloc(1, sizeof(Interpreter)));
  if (added == nullptr) return nullptr;
  added->variables = variables;
  do {
    added->next = interpreters;
  } while (!__sync_bool_compare_and_swap(&interpreters, added->next, added));
  return added;
}

/// With threads the first argument is the interpreter, and without it is what was registered.
void forget(char* variables) {
  Interpreter* const found = find_interpreter(variables);
  if (found == nullptr) return;
  unclone_withdraw(std::exchange(found->range, nullptr));
  __atomic_store_n(&found->variables, nullptr, __ATOMIC_RELEASE);
}

/// That of this thread.
Interpreter* current_interpreter() {
  char* const variables =
      global_state ? global_state : static_cast<char*>(get_specific(*thread_key));
  if (variables == nullptr) return nullptr;
  if (Interpreter* const known = find_interpreter(variables)) return known;
  Interpreter* const added = add_interpreter(variables);
  if (added == nullptr) {
    note_gap("a generator could not be registered");
    return nullptr;
  }
  added->has_chosen_seed = has_seed_in_environment;
  if (global_state) {
    call_atexit(reinterpret_cast<void*>(forget), variables, nullptr);
  } else {
    call_atexit(variables, reinterpret_cast<void*>(forget), nullptr);
  }
  return added;
}

void* run_srand(void* argument) {
  Interpreter* const interpreter = current_interpreter();
  if (interpreter == nullptr) return own_srand(argument);
  unclone_withdraw(std::exchange(interpreter->range, nullptr));
  interpreter->has_chosen_seed = false;
  void* const next = own_srand(argument);
  // Without a seed it has drawn one, and so the state is registered again.
  interpreter->has_chosen_seed = interpreter->range == nullptr;
  return next;
}

void on_seed() {
  // Only now is it certain that the hooks see Perl's draws. Since 5.28 it makes one as it starts.
  if (!std::exchange(has_drawn, true)) note_covered("perl");
  Interpreter* const interpreter = current_interpreter();
  if (interpreter == nullptr || interpreter->has_chosen_seed || interpreter->range) return;
  if (global_state == nullptr && state_offset == 0) {
    state_offset = find_state_offset(interpreter->variables);
    if (state_offset == 0) return note_gap(kUnknown);
  }
  interpreter->range = register_guarded(interpreter->variables + state_offset, kStateBytes, guard);
}

/// PERL_RAND_SEED is new in 5.38.
bool obeys_seed_in_environment() {
  const char* const seed = ::getenv("PERL_RAND_SEED");  // NOLINT(concurrency-mt-unsafe)
  if (seed == nullptr || ::strcspn(seed, "123456789") == ::strlen(seed)) return false;
  const auto* const version = in_program<const std::uint8_t>("PL_version");
  return version != nullptr && *version >= 38;
}

bool replace_srand() {
  const auto* const names = in_program<const char* const>("PL_op_name");
  const void* const step = find_in_program("Perl_drand48_r");
  call_atexit = in_program<void(void*, void*, void*)>("Perl_call_atexit");
  thread_key = in_program<const unsigned>("PL_thr_key");
  if (thread_key != nullptr) {
    get_specific = in_program<void*(unsigned)>("pthread_getspecific");
  } else {
    global_state = in_program<char>("PL_random_state");
  }
  if (!names || !step || !call_atexit || (!get_specific && !global_state)) return false;

  std::size_t number = 0;
  while (::strcmp(names[number], "srand") != 0) ++number;
  own_srand = std::exchange(PL_ppaddr[number], run_srand);
  code = Module::segment_at(step);
  guard.set_draw(step, 64);
  has_seed_in_environment = obeys_seed_in_environment();
  return true;
}

__attribute__((constructor)) void start() {
  if (PL_ppaddr == nullptr) return;
  const int error = errno;
  if (!replace_srand()) note_gap(kUnknown);
  errno = error;
}

}  // namespace
}  // namespace perl

/// Perl draws 4 or 8 bytes for each of its seeds. Those for hashing do no harm here: a state that
/// has yet to be seeded may be registered early.
void on_perl_draw(const Draw& draw) {
  if ((draw.size != 4 && draw.size != 8) || !lies_in(perl::code, draw.caller)) return;
  perl::on_seed();
  account_for(draw);
}

}  // namespace unclone::runtimes
