// The program that the hooks are in, with the libraries that it is linked with. Unlike Module, none
// of this reads a whole table of symbols, so it suits code that runs at a program's every start.
#pragma once

#include <guard.h>

#include <cstdint>
#include <span>

#include "hook.h"

namespace unclone::runtimes {

void* find_in_program(const char* name);

/// A function or a variable of that name, or null.
template <class Type>
Type* in_program(const char* name) {
  return reinterpret_cast<Type*>(find_in_program(name));
}

inline bool lies_in(std::span<const char> segment, const void* address) {
  return reinterpret_cast<std::uintptr_t>(address) -
             reinterpret_cast<std::uintptr_t>(segment.data()) <
         segment.size();
}

/// The first word in `segment` that has this value, or null.
template <class Word>
Word* find_word(std::span<char> segment, Word value) {
  for (std::size_t at = -reinterpret_cast<std::uintptr_t>(segment.data()) % sizeof value;
       at + sizeof value <= segment.size(); at += sizeof value) {
    auto* const word = reinterpret_cast<Word*>(&segment[at]);
    if (*word == value) return word;
  }
  return nullptr;
}

/// The variable that an instruction in `code` addresses relative to itself, or null. `before` and
/// `after` are the instruction's bytes around the displacement. Other bytes can look the same, so
/// what this finds has yet to be proven.
char* variable_in(std::span<const char> code, const char* before, const char* after = "");

/// The guard must last as long as the registration.
inline unclone_range* register_guarded(void* state, size_t size, const notes::Guard& guard) {
  return register_range(state, size, notes::kGuarded, &guard);
}

/// Fewer bytes than this, which a script has asked for, are taken for one token, key or salt. More
/// may be a pool that it serves such things from.
inline constexpr size_t kSmallestPool = 256;

/// As pthread_atfork.
void around_forks(void (*before)(), void (*in_parent)(), void (*in_child)());

}  // namespace unclone::runtimes
