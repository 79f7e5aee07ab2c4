// Puts LD_PRELOAD back for the programs that a process starts, so that `env -i`, a supervisor's
// clean environment or a preload of the user's own does not lose the hooks.
//
// These run between vfork and exec, so they allocate nothing.
#include <alloca.h>
#include <dlfcn.h>
#include <spawn.h>

#include "hook.h"

// Before glibc 2.34, only programs that load libraries themselves have it. An image may have both.
#pragma weak dlsym

namespace unclone::runtimes {
namespace {

constexpr const char* kVariable = "LD_PRELOAD=";
constexpr const char* kInGuest = UNCLONE_PRELOADS(UNCLONE_HOOKS_FOLDER);
constexpr const char* kInContainer = UNCLONE_PRELOADS(UNCLONE_HOOKS_IN_CONTAINER);
static_assert(__builtin_strlen(kInGuest) <= __builtin_strlen(kInContainer));
/// More than this might not fit a thread's stack, and is passed on as it is.
constexpr size_t kMostBytes = size_t{32} << 10;

using Strings = char* const*;

struct Originals {
  decltype(&::execvpe) search_and_execute;
  decltype(&::posix_spawn) spawn;
  decltype(&::posix_spawnp) search_and_spawn;
};

template <class Function>
void find_next(Function*& function, const char* name) {
  if (::dlsym != nullptr) function = reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, name));
}

const Originals& originals() {
  static Originals found;
  if (found.search_and_spawn == nullptr) {
    find_next(found.search_and_execute, "execvpe");
    find_next(found.spawn, "posix_spawn");
    find_next(found.search_and_spawn, "posix_spawnp");
  }
  return found;
}

/// dlsym takes a lock, which a forked child may never get.
__attribute__((constructor)) void find_originals() {
  originals();
}

bool is_preload(const char* entry) {
  return ::strncmp(entry, kVariable, ::strlen(kVariable)) == 0;
}

/// Null where they are missing, as in a chroot.
const char* find_libraries() {
  if (is_in_container()) return kInContainer;
  return ::access(UNCLONE_HOOKS_FOLDER "/musl.so", R_OK) == 0 ? kInGuest : nullptr;
}

/// Calls `start` with an environment that names the hooks, after any preloads of the user's.
template <class Start>
int with_hooks(Strings environment, Start start) {
  size_t count = 0;
  const char* users = nullptr;
  for (; environment != nullptr && environment[count] != nullptr; ++count) {
    if (users == nullptr && is_preload(environment[count])) users = environment[count];
  }
  if (users != nullptr && ::strstr(users, kInGuest) != nullptr) return start(environment);
  const char* const libraries = find_libraries();
  // glibc's loader would complain of libraries that are missing, so a container's are taken out.
  const bool is_stale = users != nullptr && libraries != kInContainer &&
                        ::strcmp(users + ::strlen(kVariable), kInContainer) == 0;
  if (is_stale) users = nullptr;
  const bool is_right = libraries ? users != nullptr && ::strstr(users, libraries) : !is_stale;
  const size_t list_size = (count + 2) * sizeof(char*);
  const size_t text_size = ::strlen(users ? users : kVariable) + ::strlen(kInContainer) + 2;
  if (is_right || list_size + text_size > kMostBytes) return start(environment);
  auto** const list = static_cast<char**>(alloca(list_size));
  auto* const text = static_cast<char*>(alloca(text_size));
  char* const end = ::stpcpy(text, users ? users : kVariable);
  ::stpcpy(::stpcpy(end, users ? ":" : ""), libraries ? libraries : "");
  size_t kept = 0;
  for (size_t at = 0; at < count; ++at) {
    if (!is_preload(environment[at])) list[kept++] = environment[at];
  }
  list[kept] = libraries ? text : nullptr;
  list[kept + 1] = nullptr;
  return start(list);
}

}  // namespace
}  // namespace unclone::runtimes

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
using unclone::runtimes::originals;
using unclone::runtimes::Strings;
using unclone::runtimes::with_hooks;

UNCLONE_EXPORT int execve(const char* path, Strings arguments, Strings environment) noexcept {
  return with_hooks(environment, [&](Strings hooked) {
    return static_cast<int>(::syscall(SYS_execve, path, arguments, hooked));
  });
}

UNCLONE_EXPORT int execv(const char* path, Strings arguments) noexcept {
  return ::execve(path, arguments, environ);
}

UNCLONE_EXPORT int execvpe(const char* file, Strings arguments, Strings environment) noexcept {
  auto* const original = originals().search_and_execute;
  errno = ENOSYS;
  if (original == nullptr) return -1;
  return with_hooks(environment, [&](Strings hooked) { return original(file, arguments, hooked); });
}

UNCLONE_EXPORT int execvp(const char* file, Strings arguments) noexcept {
  return ::execvpe(file, arguments, environ);
}

UNCLONE_EXPORT int posix_spawn(pid_t* pid, const char* path,
                               const posix_spawn_file_actions_t* actions,
                               const posix_spawnattr_t* attributes, Strings arguments,
                               Strings environment) {
  auto* const original = originals().spawn;
  if (original == nullptr) return ENOSYS;
  return with_hooks(environment, [&](Strings hooked) {
    return original(pid, path, actions, attributes, arguments, hooked);
  });
}

UNCLONE_EXPORT int posix_spawnp(pid_t* pid, const char* file,
                                const posix_spawn_file_actions_t* actions,
                                const posix_spawnattr_t* attributes, Strings arguments,
                                Strings environment) {
  auto* const original = originals().search_and_spawn;
  if (original == nullptr) return ENOSYS;
  return with_hooks(environment, [&](Strings hooked) {
    return original(pid, file, actions, attributes, arguments, hooked);
  });
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
