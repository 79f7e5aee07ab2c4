// How the hooks learn of a copy of OpenSSL, whenever and however it was loaded: every copy asks
// for OPENSSL_CONF, and draws a seed.
#include "openssl/triggers.h"

#include <sys/auxv.h>

#include <cstdlib>

#include "hook.h"
#include "openssl/hidden_copy.h"
#include "openssl/shared_copy.h"
#include "preload/draws.h"

// Null unless the program is linked with OpenSSL.
extern "C" __attribute__((weak)) unsigned OPENSSL_version_major();

namespace unclone::runtimes {

/// A copy draws its seed before its first output.
void on_openssl_draw(const Draw& draw) {
  if (!draw.is_first) return;
  const Module caller = Module::at(draw.caller);
  // An allocator that seeds itself must not meet dlsym, which is_shared_copy calls.
  if (::strncmp(caller.file_name(), "libcrypto", 9) != 0 &&
      Module::at(reinterpret_cast<const void*>(OPENSSL_version_major)).base() != caller.base()) {
    return;
  }
  if (is_shared_copy(caller) && replace_generator(caller)) account_for(draw.caller);
}

}  // namespace unclone::runtimes

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

/// OpenSSL asks for OPENSSL_CONF as it starts, before it makes any generator or TLS context.
UNCLONE_EXPORT char* unclone_on_openssl_conf(const void* caller, char* value) {
  using namespace unclone::runtimes;  // NOLINT(*-using-namespace)
  const int error = errno;
  const Module module = Module::at(caller);
  // secure_getenv comes here once more, through musl.so's getenv.
  const Module own = Module::at(reinterpret_cast<const void*>(on_openssl_draw));
  if (is_shared_copy(module)) {
    watch_shared_copy(module);
  } else if (module.base() != own.base()) {
    if (char* const extended = extend_configuration(module, value)) value = extended;
  }
  errno = error;
  return value;
}

UNCLONE_EXPORT char* secure_getenv(const char* name) noexcept {
  const int error = errno;
  char* const value =
      ::getauxval(AT_SECURE) != 0 ? nullptr : ::getenv(name);  // NOLINT(*-mt-unsafe)
  errno = error;
  if (::strcmp(name, "OPENSSL_CONF") != 0) return value;
  return unclone_on_openssl_conf(__builtin_return_address(0), value);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
