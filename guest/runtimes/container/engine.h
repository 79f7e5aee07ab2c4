// Passing the hooks on to containers, whichever engine starts them and however it was installed.
//
// Engines start each container, and each further process in it, through runc or crun. Those load
// preload.so like any program, which amends their instructions before they read them.
#pragma once

#include <cerrno>

namespace unclone::runtimes {

/// Every program's start asks this.
inline bool is_container_runtime() {
  const auto is_named = [](const char* name) {
    for (const char* own = program_invocation_short_name; own && *own == *name; ++own, ++name) {
      if (*name == '\0') return true;
    }
    return false;
  };
  return is_named("runc") || is_named("crun");
}

void pass_hooks_to_container();

}  // namespace unclone::runtimes
