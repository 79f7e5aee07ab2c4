// What all the hooks share. They run inside other people's programs: they throw nothing, print
// nothing, and where they do not recognise something they change nothing and leave a note of it.
#pragma once

#include <notes.h>
#include <unclone.h>

#include <cerrno>

/// Marks a function that others find by its name.
#define UNCLONE_EXPORT extern "C" __attribute__((visibility("default")))

/// Defines a function in place of the C library's, whose declarations differ between its versions.
#define UNCLONE_REPLACE(type, name, ...)                           \
  UNCLONE_EXPORT type replaced_##name(__VA_ARGS__) __asm__(#name); \
  type replaced_##name(__VA_ARGS__)

#define UNCLONE_HOOKS_FOLDER "/usr/lib/unclone"
#define UNCLONE_HOOKS_IN_CONTAINER "/dev/unclone/hooks"

/// The text `before`, the folder in which this process finds the hooks, and the text `after`.
#define UNCLONE_AROUND_HOOKS(before, after)                                         \
  (::unclone::runtimes::is_in_container() ? before UNCLONE_HOOKS_IN_CONTAINER after \
                                          : before UNCLONE_HOOKS_FOLDER after)
#define UNCLONE_HOOK_FILE(name) UNCLONE_AROUND_HOOKS("", "/" name)

/// What LD_PRELOAD names.
#define UNCLONE_PRELOADS(folder) folder "/musl.so:" folder "/preload.so"

namespace unclone::runtimes {

/// Tells the next captures that this runtime's generators are seen to.
inline void note_covered(const char* runtime) {
  unclone_note(UNCLONE_COVERED, runtime);
}

inline bool is_noted(uint32_t action, const void* address) {
  for (unclone_table* table = unclone_tables; table != nullptr; table = table->next) {
    for (uint32_t at = 0; at < table->count; ++at) {
      const unclone_range& entry = unclone_entries(table)[at];
      if (entry.action == action && entry.address == reinterpret_cast<uintptr_t>(address))
        return true;
    }
  }
  return false;
}

/// A text, a module or a range is noted once. False if it cannot be.
inline bool note_once(uint32_t action, const void* address, size_t size) {
  return is_noted(action, address) ||
         unclone_register_witnessed(address, size, action, nullptr) != nullptr;
}

/// Tells the next captures why the process is not covered.
inline void note_gap(const char* why) {
  note_once(UNCLONE_UNCOVERED, why, ::strlen(why));
}

/// The same for a generator that makes keys or tokens, which by default stops a fork.
inline void note_cryptographic_gap(const char* why) {
  note_once(notes::kCryptographicGap, why, ::strlen(why));
}

/// Tells the next captures that all which the module at `code` draws from the system is seen to.
/// Otherwise they name it.
inline void account_for(const void* code) {
  note_once(notes::kAccountedFor, code, 0);
}

/// A registration that fails is a gap.
inline unclone_range* register_range(void* address, size_t size, uint32_t action,
                                     const void* witness = nullptr) {
  unclone_range* const range = unclone_register_witnessed(address, size, action, witness);
  if (range == nullptr) note_gap("a generator could not be registered");
  return range;
}

/// A system call that passes no function which preload.so has replaced. Returns -errno.
inline long ask_kernel(long number, long a, long b, long c, long d = 0, long e = 0, long f = 0) {
  long result = 0;
  asm volatile("mov %5, %%r10; mov %6, %%r8; mov %7, %%r9; syscall"
               : "=a"(result)
               : "a"(number), "D"(a), "S"(b), "d"(c), "g"(d), "g"(e), "g"(f)
               : "rcx", "r8", "r9", "r10", "r11", "memory");
  return result;
}

/// One that container/engine.cpp has given the hooks.
inline bool is_in_container() {
  return ask_kernel(SYS_access, reinterpret_cast<long>(UNCLONE_HOOKS_IN_CONTAINER), F_OK, 0) == 0;
}

/// Turns what ask_kernel returns into what the C library would.
inline long with_errno(long result) {
  if (result >= 0 || result < -4095) return result;
  errno = static_cast<int>(-result);
  return -1;
}

/// Bytes straight from the kernel, which is renewed before the thaw.
inline bool draw_from_kernel(void* buffer, size_t size) {
  for (auto* rest = static_cast<char*>(buffer); size > 0;) {
    const long got =
        ask_kernel(SYS_getrandom, reinterpret_cast<long>(rest), static_cast<long>(size), 0);
    if (got == -EINTR) continue;
    if (got < 0) return false;
    rest += got;
    size -= got;
  }
  return true;
}

}  // namespace unclone::runtimes
