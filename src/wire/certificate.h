// The key and certificate that Debian's package ssl-cert makes when it is installed.
#pragma once

#include "wire/lifecycle.h"

namespace unclone::wire {

inline constexpr const char* kSnakeoilKey = "/etc/ssl/private/ssl-cert-snakeoil.key";
inline constexpr const char* kSnakeoilCertificate = "/etc/ssl/certs/ssl-cert-snakeoil.pem";
/// OpenSSL finds a trusted certificate by the hash of its subject, which here is CN=localhost.
inline constexpr const char* kSnakeoilLink = "/etc/ssl/certs/ce275665.0";

/// Replaces both. Only a guest whose renewal asks for it gets this call.
struct PlaceCertificate {
  static constexpr Kind kKind = Kind::place_certificate;
  using Reply = Done;

  /// In PEM, as is the certificate.
  Secret key;
  std::string certificate;
};

}  // namespace unclone::wire
