#include "base/digest.h"

#include <cstdlib>

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>

#include "base/bytes.h"
#include "base/io/sparse.h"
#include "base/text/text.h"
#include "base/text/units.h"

namespace unclone {
namespace {

/// SHA-256 fails only without memory, and a wrong digest must never pass for a right one.
void must_succeed(int openssl_status) {
  if (openssl_status != 1) std::abort();
}

}  // namespace

Digest::Digest() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  must_succeed(context_ ? EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr) : 0);
}

Digest& Digest::add(std::string_view bytes) {
  must_succeed(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()));
  return *this;
}

Digest& Digest::add_field(std::string_view bytes) {
  return add(bytes_of(std::uint64_t{bytes.size()})).add(bytes);
}

std::string Digest::finish() {
  std::string value(32, '\0');
  must_succeed(EVP_DigestFinal_ex(context_.get(), as_writable(value), nullptr));
  return to_hex(value);
}

std::string keyed_digest(std::string_view key, std::string_view bytes) {
  std::string value(32, '\0');
  must_succeed(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), as_unsigned(bytes),
                    bytes.size(), as_writable(value), nullptr) != nullptr
                   ? 1
                   : 0);
  return to_hex(value);
}

bool same_secret(std::string_view left, std::string_view right) {
  return left.size() == right.size() && CRYPTO_memcmp(left.data(), right.data(), left.size()) == 0;
}

Result<std::string> digest_sparse_file(const Fd& file) {
  Digest digest;
  const std::uint64_t size = TRY(file.size());
  digest.add(bytes_of(size));
  TRY(for_each_nonzero(file, [&](std::uint64_t offset, std::string_view bytes) -> Result<void> {
    for (std::uint64_t at = 0; at < bytes.size(); at += kPageSize) {
      digest.add(bytes_of(offset + at)).add(bytes.substr(at, kPageSize));
    }
    return {};
  }));
  return digest.finish();
}

}  // namespace unclone
