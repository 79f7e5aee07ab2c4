// The C library's random and rand. Only the functions that seed them are replaced: after a seed
// of the system's, the words of the state are registered, and any words make a valid state.
#include <pthread.h>

#include <algorithm>
#include <array>
#include <utility>

#include "hook.h"
#include "preload/module.h"
#include "preload/seeds.h"

namespace unclone::runtimes::c_random {
namespace {

constexpr std::uint32_t kAction = UNCLONE_REFILL | UNCLONE_FRESH_ONLY;
constexpr std::size_t kWord = 4;
constexpr std::size_t kMostWords = 63;

struct Library {
  void (*srand)(unsigned);
  void (*srandom)(unsigned);
  char* (*initstate)(unsigned, char*, std::size_t);
  char* (*setstate)(char*);

  /// musl's rand is a generator of its own.
  bool is_glibc() const { return srand == srandom; }
};

/// A state that the system has seeded: a word that gives its size, and then its words.
struct State {
  char* buffer;
  /// Null if this entry is free.
  unclone_range* range;
  /// It is a static variable. Nothing tells when a buffer on a stack or the heap is given up.
  bool lasts;
  /// While the state is not in use, the program may put anything in its place.
  std::array<char, kMostWords * kWord> witness;

  char* words() const { return buffer + kWord; }
  bool is_unchanged() const { return ::memcmp(witness.data(), words(), range->size) == 0; }
};

// NOLINTBEGIN(*-non-const-global-variables)
pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
Library library;
__attribute__((section(".large.states"))) std::array<State, 4> states;
/// Null while the state in use is the program's.
State* current = nullptr;
unclone_range* gap = nullptr;
constinit Module to_keep_loaded;
// NOLINTEND(*-non-const-global-variables)

/// The loader's lock is never taken under this one, as a library's constructor may seed too.
class Lock {
 public:
  Lock() {
    if (__atomic_load_n(&library.setstate, __ATOMIC_ACQUIRE) == nullptr) {
      find_next(library.srand, "srand");
      find_next(library.srandom, "srandom");
      find_next(library.initstate, "initstate");
      find_next(library.setstate, "setstate");
    }
    ::pthread_mutex_lock(&mutex);
  }
  Lock(const Lock&) = delete;
  ~Lock() {
    const Module module = std::exchange(to_keep_loaded, {});
    ::pthread_mutex_unlock(&mutex);
    module.keep_loaded();
  }
};

std::size_t size_of_words(const char* buffer) {
  constexpr std::array<std::uint32_t, 5> kWordsOfType = {1, 7, 15, 31, 63};
  std::uint32_t header = 0;
  ::memcpy(&header, buffer, sizeof header);
  const std::uint32_t words = library.is_glibc() ? kWordsOfType[header % 5] : header >> 16;
  return kWord * std::clamp<std::size_t>(words, 1, kMostWords);
}

State* find(const char* buffer) {
  auto* const found = std::ranges::find_if(
      states, [&](const State& state) { return state.range != nullptr && state.buffer == buffer; });
  return found == states.end() ? nullptr : found;
}

void drop(State* state) {
  if (state != nullptr) unclone_withdraw(std::exchange(state->range, nullptr));
}

void enter(State& state) {
  static constexpr std::array kWhy =
      std::to_array("it gave initstate a buffer on the stack or the heap, which may be gone");
  current = &state;
  if (state.lasts) {
    __atomic_store_n(&state.range->witness, 0, __ATOMIC_SEQ_CST);
  } else {
    gap = unclone_register_witnessed(kWhy.data(), kWhy.size() - 1, UNCLONE_UNCOVERED, nullptr);
  }
}

State* leave() {
  unclone_withdraw(std::exchange(gap, nullptr));
  return std::exchange(current, nullptr);
}

/// Once more if a restore came in between.
void set_aside(State* state) {
  if (state == nullptr || state->range == nullptr) return;
  do {
    ::memcpy(state->witness.data(), state->words(), state->range->size);
    __atomic_store_n(&state->range->witness, reinterpret_cast<std::uintptr_t>(&state->witness),
                     __ATOMIC_SEQ_CST);
  } while (!state->is_unchanged());
}

/// The state in use has just got a seed of the system's.
void follow(char* buffer) {
  auto* const entry = std::ranges::find(states, nullptr, &State::range);
  if (entry == states.end()) return note_gap("it keeps too many states for random");
  const std::size_t size = size_of_words(buffer);
  const Module module = Module::at(buffer);
  if (module.base() != Module::at(reinterpret_cast<const void*>(library.srandom)).base())
    to_keep_loaded = module;
  entry->buffer = buffer;
  entry->lasts = module.base() != nullptr;
  ::memcpy(entry->witness.data(), entry->words(), size);
  entry->range = register_range(entry->words(), size, kAction, &entry->witness);
  if (entry->range != nullptr) enter(*entry);
}

/// The library tells where its state is only when it is given another.
char* buffer_in_use(unsigned seed) {
  static std::array<std::uint32_t, 2> other;
  char* const buffer = library.initstate(seed, reinterpret_cast<char*>(&other), sizeof other);
  library.setstate(buffer);
  return buffer;
}

void seed_random(unsigned seed, bool is_systems) {
  if (!is_systems) drop(leave());
  library.srandom(seed);
  if (is_systems && current == nullptr) follow(buffer_in_use(seed));
}

/// Its state is one less than its seed.
void seed_musls_rand(unsigned seed, bool is_systems) {
  static unclone_range* range = nullptr;
  if (!is_systems) unclone_withdraw(std::exchange(range, nullptr));
  if (is_systems && range == nullptr) {
    constexpr std::uint64_t kMark = 0x9d3c'71a5;
    library.srand(kMark + 1);
    const Module musl = Module::at(reinterpret_cast<const void*>(library.srand));
    char* const state = musl.find_variable(&kMark, sizeof kMark);
    if (state == nullptr) note_gap("the state of rand cannot be found");
    if (state != nullptr) range = register_range(state, sizeof kMark, kAction);
  }
  library.srand(seed);
}

}  // namespace

UNCLONE_REPLACE(void, srandom, unsigned seed) {
  const Lock lock;
  seed_random(seed, is_systems_seed(seed, __builtin_return_address(0)));
}

UNCLONE_REPLACE(void, srand, unsigned seed) {
  const Lock lock;
  const bool is_systems = is_systems_seed(seed, __builtin_return_address(0));
  (library.is_glibc() ? seed_random : seed_musls_rand)(seed, is_systems);
}

UNCLONE_REPLACE(char*, initstate, unsigned seed, char* buffer, std::size_t size) {
  const Lock lock;
  if (size < 2 * kWord) return library.initstate(seed, buffer, size);  // It fails.
  drop(find(buffer));
  char* const before = library.initstate(seed, buffer, size);
  set_aside(leave());
  if (is_systems_seed(seed, __builtin_return_address(0))) follow(buffer);
  return before;
}

UNCLONE_REPLACE(char*, setstate, char* buffer) {
  const Lock lock;
  State* state = find(buffer);
  if (state != nullptr && state != current && !state->is_unchanged())
    drop(std::exchange(state, nullptr));
  char* const before = library.setstate(buffer);
  if (before == nullptr || state == current) return before;
  set_aside(leave());
  if (state != nullptr) enter(*state);
  return before;
}

}  // namespace unclone::runtimes::c_random
