// The key that Debian's TLS servers use until they are given another. The host makes the new one.
#pragma once

#include "wire/certificate.h"

namespace unclone::renew {

/// A link in the key's place leads to a key of the user's own, and does not count.
bool has_snakeoil();

/// The files keep their owners and modes.
Result<void> replace_snakeoil(const wire::PlaceCertificate& fresh);

}  // namespace unclone::renew
