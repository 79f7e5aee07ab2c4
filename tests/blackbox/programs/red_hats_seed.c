/* Linked with --wrap=getentropy, this makes Debian's OpenSSL seed itself as Red Hat's does. */
#include <sys/random.h>

#include <openssl/evp.h>

int __wrap_getentropy(void* buffer, size_t size) {
  const unsigned flags = EVP_default_properties_is_fips_enabled(NULL) ? GRND_RANDOM : 0;
  return getrandom(buffer, size, flags) == (ssize_t)size ? 0 : -1;
}
