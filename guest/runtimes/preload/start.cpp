// preload.so, which /etc/ld.so.preload brings into every dynamically linked program.
//
// That is how the hooks arrive with no variable that a user, sudo or `env -i` could replace.
// (musl needs one: see musl/.) In a program with none of the runtimes, this file is all that runs.
#include <dlfcn.h>

#include "container/engine.h"
#include "hook.h"
#include "node/options.h"

// Before glibc 2.34, only programs that load libraries themselves have it.
#pragma weak dlopen

// Null unless the program is, or is linked with, that runtime.
extern "C" __attribute__((weak)) void Py_Initialize();
extern "C" __attribute__((weak)) void node_module_register(void*);

namespace unclone::runtimes {
namespace {

__attribute__((constructor)) void start() {
  const int error = errno;
  if (is_container_runtime()) pass_hooks_to_container();
  errno = error;
  if (::dlopen == nullptr) return;
  if (node_module_register != nullptr) require_node_hook();
  // It fails to load if the interpreter lacks a function that it needs.
  if (Py_Initialize != nullptr && !::dlopen(UNCLONE_HOOK_FILE("python.so"), RTLD_NOW)) {
    note_gap("this version of Python is not recognised");
  }
  errno = error;
}

}  // namespace
}  // namespace unclone::runtimes

/// AddressSanitizer refuses to run after any preloaded library, unless it is told not to look.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
UNCLONE_EXPORT const char* __asan_default_options() {
  return "verify_asan_link_order=0";
}
