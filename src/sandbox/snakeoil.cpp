#include "sandbox/snakeoil.h"

#include <algorithm>
#include <memory>

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "base/bytes.h"
#include "base/random.h"
#include "scan/characters.h"

namespace unclone::sandbox {
namespace {

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

bool add_extension(X509* certificate, int kind, const std::string& value) {
  const Owned<X509_EXTENSION> extension(X509V3_EXT_conf_nid(nullptr, nullptr, kind, value.c_str()),
                                        X509_EXTENSION_free);
  return extension && X509_add_ext(certificate, extension.get(), -1) == 1;
}

/// It lasts ten years, as Debian's does, and is dated back for clients whose clocks are behind.
bool certify(X509* certificate, EVP_PKEY* key, std::string_view hostname) {
  constexpr long kDay = 86'400;
  X509_NAME* const name = X509_get_subject_name(certificate);
  return X509_set_version(certificate, X509_VERSION_3) == 1 &&
         ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), random_number() | 1U) == 1 &&
         X509_gmtime_adj(X509_getm_notBefore(certificate), -kDay) != nullptr &&
         X509_gmtime_adj(X509_getm_notAfter(certificate), 3650 * kDay) != nullptr &&
         X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, as_unsigned("localhost"), -1, -1,
                                    0) == 1 &&
         X509_set_issuer_name(certificate, name) == 1 && X509_set_pubkey(certificate, key) == 1 &&
         add_extension(certificate, NID_basic_constraints, "CA:FALSE") &&
         add_extension(certificate, NID_subject_alt_name,
                       fmt::format("DNS:localhost,DNS:{}", hostname)) &&
         X509_sign(certificate, key, EVP_sha256()) > 0;
}

std::string_view written_to(const Owned<BIO>& buffer) {
  char* start = nullptr;
  const long size = BIO_ctrl(buffer.get(), BIO_CTRL_INFO, 0, static_cast<void*>(&start));
  return {start, static_cast<std::size_t>(size)};
}

}  // namespace

Result<wire::PlaceCertificate> make_snakeoil(std::string_view hostname) {
  const Owned<EVP_PKEY> key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free);
  const Owned<X509> certificate(X509_new(), X509_free);
  const Owned<BIO> key_text(BIO_new(BIO_s_secmem()), BIO_vfree);
  const Owned<BIO> certificate_text(BIO_new(BIO_s_mem()), BIO_vfree);
  if (!key || !certificate || !key_text || !certificate_text ||
      !certify(certificate.get(), key.get(), hostname) ||
      PEM_write_bio_PrivateKey(key_text.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) !=
          1 ||
      PEM_write_bio_X509(certificate_text.get(), certificate.get()) != 1) {
    return fail(Fault::internal, "OpenSSL cannot make a certificate");
  }
  return wire::PlaceCertificate{Secret(written_to(key_text)),
                                std::string(written_to(certificate_text))};
}

std::vector<Secret> loaded_forms(std::string_view pem) {
  // All that PKCS #8 has before the number of a P-256 key.
  constexpr std::string_view kOpening = "MIGHAgEAMBMGByqGSM49AgEGCCqGSM49AwEHBG0wawIBAQQg";
  constexpr std::size_t kNumberSize = 32;
  const std::size_t start = pem.find(kOpening);
  if (start == std::string_view::npos) return {};
  std::string digits(pem.substr(start + kOpening.size(), 45));
  std::erase(digits, '\n');
  std::string number = scan::decode_leniently(Secret::take(digits).reveal());
  const Secret big_endian(std::string_view(number).substr(0, kNumberSize));
  number.resize(big_endian.reveal().size());
  std::ranges::reverse(number);
  const Secret little_endian = Secret::take(number);
  if (big_endian.reveal().size() < kNumberSize) return {};
  return {big_endian, little_endian};
}

}  // namespace unclone::sandbox
