// OpenSSL's provider for FIPS has generators of its own, which no hook may replace. It gets their
// seeds through libcrypto, so the record of draws does not show it.
#include "finders/finders.h"

namespace unclone::finders {

void find_openssl_fips(const FrozenProcess& process, Generators& generators) {
  if (const Mapping* const provider = process.find_library("fips.so")) {
    generators.note_cryptographic_gap("OpenSSL's FIPS provider has generators of its own");
    generators.account_for(provider->name);
  }
}

}  // namespace unclone::finders
