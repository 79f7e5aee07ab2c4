#include "fleet/peer_tls.h"

#include <openssl/ssl.h>

#include "base/bytes.h"

namespace unclone::fleet {
namespace {

/// The handshake proves that the peer has the private half. Nothing else in its certificate counts.
int has_our_key(X509_STORE_CTX* check, void* context) {
  const EVP_PKEY* const theirs = X509_get0_pubkey(X509_STORE_CTX_get0_cert(check));
  const EVP_PKEY* const ours = SSL_CTX_get0_privatekey(static_cast<SSL_CTX*>(context));
  if (theirs != nullptr && EVP_PKEY_eq(theirs, ours) == 1) return 1;
  X509_STORE_CTX_set_error(check, X509_V_ERR_CERT_UNTRUSTED);
  return 0;
}

bool certify(X509* certificate, EVP_PKEY* key) {
  X509_NAME* const name = X509_get_subject_name(certificate);
  return X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, as_unsigned("unclone node"), -1, -1,
                                    0) == 1 &&
         X509_set_issuer_name(certificate, name) == 1 &&
         ASN1_TIME_set_string(X509_getm_notBefore(certificate), "700101000000Z") == 1 &&
         ASN1_TIME_set_string(X509_getm_notAfter(certificate), "99991231235959Z") == 1 &&
         X509_set_pubkey(certificate, key) == 1 && X509_sign(certificate, key, nullptr) > 0;
}

}  // namespace

Result<void> require_own_key(SSL_CTX* context, const Secret& seed) {
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, nullptr, as_unsigned(seed.reveal()),
                                   seed.reveal().size()),
      EVP_PKEY_free);
  const std::unique_ptr<X509, decltype(&X509_free)> certificate(X509_new(), X509_free);
  if (!key || !certificate || !certify(certificate.get(), key.get()) ||
      SSL_CTX_use_certificate(context, certificate.get()) != 1 ||
      SSL_CTX_use_PrivateKey(context, key.get()) != 1 ||
      SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) != 1 ||
      SSL_CTX_set_num_tickets(context, 0) != 1) {
    return fail(Fault::internal, "OpenSSL cannot make the node's certificate");
  }
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  SSL_CTX_set_cert_verify_callback(context, has_our_key, context);
  return {};
}

}  // namespace unclone::fleet
