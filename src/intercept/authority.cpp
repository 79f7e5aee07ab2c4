#include "intercept/authority.h"

#include <openssl/core_names.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "base/bytes.h"
#include "base/digest.h"

namespace unclone::intercept {
namespace {

using Extensions = std::initializer_list<std::pair<int, std::string>>;

/// A guest's clock may be that of an old snapshot, so certificates are dated back as far as on.
constexpr int kServersDays = 180;
constexpr int kAuthoritysDays = 20 * 365;

std::shared_ptr<EVP_PKEY> key_from(const Secret& seed) {
  using namespace std::string_view_literals;
  // SEC 1's form of a private key, with the curve P-256 after the number.
  std::string encoded = fmt::format("{}{}{}", "\x30\x31\x02\x01\x01\x04\x20"sv, seed.reveal(),
                                    "\xa0\x0a\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07"sv);
  encoded.at(7) &= 0x7f;  // The number must be below the curve's order.
  const Secret wiped = Secret::take(encoded);
  const unsigned char* start = as_unsigned(wiped.reveal());
  return {d2i_PrivateKey(EVP_PKEY_EC, nullptr, &start, std::ssize(wiped.reveal())), EVP_PKEY_free};
}

/// With no `issuer`, it is its own. Null after a failure.
std::shared_ptr<X509> sign(const std::string& name, EVP_PKEY* subject, int days,
                           Extensions extensions, X509* issuer, EVP_PKEY* issuers_key) {
  std::shared_ptr<X509> made(X509_new(), X509_free);
  if (!made || subject == nullptr) return nullptr;
  X509* const certificate = made.get();
  if (issuer == nullptr) issuer = certificate;
  bool ok =
      X509_set_version(certificate, X509_VERSION_3) == 1 &&
      ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), random_number() | 1U) == 1 &&
      X509_time_adj_ex(X509_getm_notBefore(certificate), -days, 0, nullptr) != nullptr &&
      X509_time_adj_ex(X509_getm_notAfter(certificate), days, 0, nullptr) != nullptr &&
      X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                                 as_unsigned(name), -1, -1, 0) == 1 &&
      X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) == 1 &&
      X509_set_pubkey(certificate, subject) == 1;
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  for (const auto& [kind, value] : extensions) {
    const std::unique_ptr<X509_EXTENSION, void (*)(X509_EXTENSION*)> extension(
        X509V3_EXT_conf_nid(nullptr, &context, kind, value.c_str()), X509_EXTENSION_free);
    ok = ok && extension && X509_add_ext(certificate, extension.get(), -1) == 1;
  }
  return ok && X509_sign(certificate, issuers_key, EVP_sha256()) > 0 ? made : nullptr;
}

}  // namespace

Result<std::shared_ptr<const Authority>> Authority::from_seed(const Secret& seed) {
  const std::shared_ptr<Authority> made(new Authority());
  made->key_ = key_from(seed);
  made->servers_key_ = Key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free);
  made->name_ = fmt::format("Unclone authority {:.16}",
                            Digest().add_field("name").add(seed.reveal()).finish());
  made->own_ = sign(made->name_, made->key_.get(), kAuthoritysDays,
                    {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                     {NID_key_usage, "critical,keyCertSign"},
                     {NID_subject_key_identifier, "hash"}},
                    nullptr, made->key_.get());
  const std::unique_ptr<BIO, void (*)(BIO*)> text(BIO_new(BIO_s_mem()), BIO_vfree);
  if (!made->own_ || !made->servers_key_ || PEM_write_bio_X509(text.get(), made->own_.get()) != 1)
    return fail(Fault::internal, "OpenSSL cannot make a certificate authority");
  made->pem_.resize(BIO_ctrl_pending(text.get()));
  BIO_read(text.get(), made->pem_.data(), static_cast<int>(made->pem_.size()));
  made->hashed_name_ = fmt::format("{:08x}.0", X509_subject_name_hash(made->own_.get()));
  return made;
}

Authority::Certificate Authority::issue(const std::string& host, bool is_address) const {
  constexpr std::size_t kMostKept = 1024;
  const std::scoped_lock lock(mutex_);
  if (renewal_.passed() || issued_.size() == kMostKept) {
    issued_.clear();
    renewal_ = 24h;
  }
  Certificate& kept = issued_[host];
  if (kept) return kept;
  return kept = sign("intercepted by Unclone", servers_key_.get(), kServersDays,
                     {{NID_basic_constraints, "critical,CA:FALSE"},
                      {NID_key_usage, "critical,digitalSignature"},
                      {NID_ext_key_usage, "serverAuth"},
                      {NID_subject_key_identifier, "hash"},
                      {NID_authority_key_identifier, "keyid"},
                      {NID_subject_alt_name, (is_address ? "IP:" : "DNS:") + host}},
                     own_.get(), key_.get());
}

Result<void> Authority::certify(SSL* tls, const std::string& host, bool is_address) const {
  const Certificate certificate = issue(host, is_address);
  if (certificate &&
      SSL_use_cert_and_key(tls, certificate.get(), servers_key_.get(), nullptr, 1) == 1) {
    return {};
  }
  return fail(Fault::internal, "OpenSSL cannot make a certificate for {}", host);
}

}  // namespace unclone::intercept
