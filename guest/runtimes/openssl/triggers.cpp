// How the hooks learn of a copy of OpenSSL, whenever and however it was loaded: every copy asks
// for OPENSSL_CONF, and draws a seed.
#include "openssl/triggers.h"

#include <sys/auxv.h>

#include <cstdio>
#include <cstdlib>

#include "hook.h"
#include "openssl/hidden_copy.h"
#include "openssl/shared_copy.h"
#include "preload/draws.h"

// Null unless the program is linked with OpenSSL.
extern "C" __attribute__((weak)) unsigned long OpenSSL_version_num();

namespace unclone::runtimes {

namespace {

/// The text stays for as long as the process does.
void note_own_generator(const Module& module) {
  char* why = nullptr;
  if (::asprintf(&why, "OpenSSL in %s has seeded a generator of its own", module.file_name()) > 0) {
    note_cryptographic_gap(why);
  }
}

}  // namespace

/// A copy draws its seed before its first output. Red Hat's does that with getrandom. Any other
/// uses getentropy, which tells its draws from those of the module that it is hidden in.
void on_openssl_draw(const Draw& draw) {
  constexpr std::size_t kSmallestSeed = 32;
  if (!draw.is_first || draw.size < kSmallestSeed) return;
  const Module module = Module::at(draw.caller);
  const bool is_library = module.has_name("libcrypto.") || module.has_name("libcrypto-");
  if (!is_library && !draw.is_from_getentropy) return;
  // An allocator that seeds itself must not meet dlsym, which is_shared_copy calls.
  if (!is_library &&
      Module::at(reinterpret_cast<const void*>(OpenSSL_version_num)).base() != module.base() &&
      module.find_constant("OpenSSL NIST SP 800-90A DRBG") == nullptr) {
    return;
  }
  const bool is_replaced = is_shared_copy(module) && replace_generator(module);
  if (!is_replaced) note_own_generator(module);
  if (is_replaced && !is_library) return account_for(draw);
  account_for(draw.caller);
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
