// bash's $RANDOM. Its state is one static word, which shows itself when a known seed is assigned.
// $SRANDOM asks the kernel each time.
#include <array>
#include <utility>

#include "hook.h"
#include "preload/program.h"

// Null unless the program is bash, which exports everything for its loadable builtins.
extern "C" __attribute__((weak)) void initialize_shell_variables(char**, int);

namespace unclone::runtimes::bash {
namespace {

/// SHELL_VAR, which loadable builtins depend on.
struct Variable {
  using Assign = Variable*(Variable*, char* value, std::intmax_t index, char* key);

  char* name;
  char* value;
  char* exported;
  Variable* (*get)(Variable*);
  Assign* assign;
  int attributes;
  int context;
};

// NOLINTBEGIN(*-non-const-global-variables)
Variable::Assign* own_assign = nullptr;
std::uint32_t* state = nullptr;
notes::Guard guard;
/// Null while the script has chosen the seed.
unclone_range* range = nullptr;
bool follows_forks = false;
// NOLINTEND(*-non-const-global-variables)

void leave_to_the_system() {
  if (range == nullptr) range = register_guarded(state, sizeof *state, guard);
}

Variable* assign(Variable* self, char* value, std::intmax_t index, char* key) {
  const std::uint32_t before = *state;
  const bool was_the_systems = range != nullptr;
  unclone_withdraw(std::exchange(range, nullptr));
  // A subshell seeds itself from the clock, whatever its parent chose.
  if (!std::exchange(follows_forks, true)) around_forks(nullptr, nullptr, leave_to_the_system);
  Variable* const result = own_assign(self, value, index, key);
  // A value that is no number is ignored.
  if (was_the_systems && *state == before) leave_to_the_system();
  return result;
}

/// Through a variable of its own, as an assignment would make RANDOM show in the output of `set`.
void seed(std::uint32_t value) {
  std::array<char, 11> text{};
  for (int at = 9; at >= 0; --at, value /= 10) text[at] = static_cast<char>('0' + (value % 10));
  Variable unlisted{};
  own_assign(&unlisted, text.data(), 0, nullptr);
}

/// The seeds are random, so bash is left as well seeded as it was.
std::uint32_t* find_state(std::span<char> variables) {
  // Another variable can equal a seed by chance.
  for (int tries = 0; tries < 2; ++tries) {
    std::array<std::uint32_t, 2> seeds{};
    if (!draw_from_kernel(seeds.data(), sizeof seeds)) break;
    for (std::uint32_t& value : seeds) value = (value % 1'000'000'000) + 1'000'000'000;
    seed(seeds[0]);
    std::uint32_t* const word = find_word(variables, seeds[0]);
    seed(seeds[1]);
    if (word != nullptr && *word == seeds[1]) return word;
  }
  return nullptr;
}

void watch_variable() {
  auto* const find_variable = in_program<Variable*(const char*)>("find_variable");
  Variable* const variable = find_variable ? find_variable("RANDOM") : nullptr;
  if (variable == nullptr || variable->assign == nullptr) return;
  if (own_assign == nullptr) {
    own_assign = variable->assign;
    state = find_state(segment_at(find_in_program("global_variables")));
    if (state == nullptr) return;
    // Before 5.1 the one function is part of the other.
    const void* const step = find_in_program("brand");
    guard.set_draw(step ? step : find_in_program("get_random_number"), step ? 128 : 256);
    account_for(reinterpret_cast<const void*>(own_assign));
    note_covered("bash");
  }
  // For a script without a "#!" line, bash starts over with new variables and a new seed.
  if (state == nullptr || variable->assign != own_assign) return;
  variable->assign = assign;
  leave_to_the_system();
}

}  // namespace
}  // namespace unclone::runtimes::bash

/// bash calls this when it has made its variables, before it runs any command.
UNCLONE_EXPORT pid_t getpgrp() noexcept {
  if (initialize_shell_variables != nullptr) {
    const int error = errno;
    unclone::runtimes::bash::watch_variable();
    errno = error;
  }
  return static_cast<pid_t>(unclone::runtimes::ask_kernel(SYS_getpgrp, 0, 0, 0));
}
