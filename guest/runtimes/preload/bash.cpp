// bash's $RANDOM. Its state is one static word, which shows itself when a known seed is assigned.
// $SRANDOM asks the kernel each time.
#include <array>
#include <utility>

#include "hook.h"
#include "preload/module.h"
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

/// A word with this value which `code` may address relative to itself, or null.
std::uint32_t* find_operand(std::span<char> code, std::span<char> variables, std::uint32_t value) {
  for (std::int32_t offset = 0; code.size() >= sizeof offset; code = code.subspan(1)) {
    ::memcpy(&offset, code.data(), sizeof offset);
    auto* const word = reinterpret_cast<std::uint32_t*>(code.data() + sizeof offset + offset);
    if (lies_in(variables, word) && reinterpret_cast<std::uintptr_t>(word) % sizeof value == 0 &&
        *word == value) {
      return word;
    }
  }
  return nullptr;
}

/// The seeds are random, so bash is left as well seeded as it was.
std::uint32_t* find_state(std::span<char> draw, std::span<char> variables) {
  // Another variable can equal a seed by chance.
  for (int tries = 0; tries < 2; ++tries) {
    std::array<std::uint32_t, 2> seeds{};
    if (!draw_from_kernel(seeds.data(), sizeof seeds)) break;
    for (std::uint32_t& value : seeds) value = (value % 1'000'000'000) + 1'000'000'000;
    seed(seeds[0]);
    // Reading all the variables would add 4% to bash's start, but a compiler may have put the
    // state's address elsewhere.
    std::uint32_t* word = find_operand(draw, variables, seeds[0]);
    if (word == nullptr) word = find_word(variables, seeds[0]);
    seed(seeds[1]);
    if (word != nullptr && *word == seeds[1]) return word;
  }
  return nullptr;
}

std::span<char> code_of_draw() {
  if (auto* const step = in_program<char>("brand")) return {step, 128};
  // Before 5.1 that function is part of this one.
  if (auto* const step = in_program<char>("get_random_number")) return {step, 256};
  return {};
}

void watch_variable() {
  auto* const find_variable = in_program<Variable*(const char*)>("find_variable");
  Variable* const variable = find_variable ? find_variable("RANDOM") : nullptr;
  if (variable == nullptr || variable->assign == nullptr) return;
  if (own_assign == nullptr) {
    own_assign = variable->assign;
    const std::span<char> draw = code_of_draw();
    state = find_state(draw, Module::segment_at(find_in_program("global_variables")));
    if (state == nullptr) return;
    guard.set_draw(draw.data(), draw.size());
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
