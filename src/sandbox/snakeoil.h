// A new key and certificate in the place of those that Debian's package ssl-cert made.
#pragma once

#include "wire/certificate.h"

namespace unclone::sandbox {

/// ECDSA on P-256, as an RSA key takes longer than a restore. The certificate is self-signed, and
/// for localhost and `hostname`.
Result<wire::PlaceCertificate> make_snakeoil(std::string_view hostname);

/// What a server holds once it has loaded such a key: its number, in either order of bytes.
/// Empty for a key of another kind.
std::vector<Secret> loaded_forms(std::string_view pem);

}  // namespace unclone::sandbox
