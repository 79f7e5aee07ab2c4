#include "store/keys/cipher.h"

#include <climits>
#include <cstdlib>
#include <memory>

#include <openssl/evp.h>
#include <openssl/hmac.h>

#include "base/bytes.h"

namespace unclone::store {
namespace {

enum Direction : std::uint8_t { kDecrypt = 0, kEncrypt = 1 };

/// `tag` is checked when decrypting, and filled in when encrypting.
std::optional<std::string> run_gcm(Direction direction, const Secret& key, std::string_view nonce,
                                   std::string_view context, std::string_view input,
                                   std::string& tag) {
  if (key.reveal().size() != kKeySize || nonce.size() != kNonceSize || input.size() > INT_MAX) {
    return std::nullopt;
  }
  const std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> owner(EVP_CIPHER_CTX_new(),
                                                                              EVP_CIPHER_CTX_free);
  EVP_CIPHER_CTX* const gcm = owner.get();
  std::string output;
  output.reserve(input.size() + kTagSize);
  output.resize(input.size());
  int length = 0;
  const auto update = [&](unsigned char* to, std::string_view from) {
    return from.empty() || EVP_CipherUpdate(gcm, to, &length, as_unsigned(from),
                                            static_cast<int>(from.size())) == 1;
  };
  const auto pass_tag = [&](Direction when, int control) {
    return direction != when || EVP_CIPHER_CTX_ctrl(gcm, control, kTagSize, tag.data()) == 1;
  };
  if (gcm != nullptr &&
      EVP_CipherInit_ex(gcm, EVP_aes_256_gcm(), nullptr, as_unsigned(key.reveal()),
                        as_unsigned(nonce), direction) == 1 &&
      update(nullptr, context) && update(as_writable(output), input) &&
      pass_tag(kDecrypt, EVP_CTRL_GCM_SET_TAG) &&
      EVP_CipherFinal_ex(gcm, as_writable(output), &length) == 1 &&
      pass_tag(kEncrypt, EVP_CTRL_GCM_GET_TAG)) {
    return output;
  }
  return std::nullopt;
}

}  // namespace

Result<std::string> encrypt(const Secret& key, std::string_view nonce, std::string_view context,
                            std::string_view plain) {
  std::string tag(kTagSize, '\0');
  std::optional<std::string> sealed = run_gcm(kEncrypt, key, nonce, context, plain, tag);
  if (!sealed) return fail(Fault::internal, "OpenSSL cannot encrypt with AES-256-GCM");
  return *std::move(sealed) + tag;
}

std::optional<std::string> decrypt(const Secret& key, std::string_view nonce,
                                   std::string_view context, std::string_view sealed) {
  if (sealed.size() < kTagSize) return std::nullopt;
  std::string tag(sealed.substr(sealed.size() - kTagSize));
  sealed.remove_suffix(kTagSize);
  return run_gcm(kDecrypt, key, nonce, context, sealed, tag);
}

Result<std::string> lock_up(const Secret& key, std::string_view context, std::string_view plain) {
  const std::string nonce = random_bytes(kNonceSize);
  return nonce + TRY(encrypt(key, nonce, context, plain));
}

std::optional<std::string> unlock(const Secret& key, std::string_view context,
                                  std::string_view locked) {
  if (locked.size() < kNonceSize) return std::nullopt;
  return decrypt(key, locked.substr(0, kNonceSize), context, locked.substr(kNonceSize));
}

Secret derive(const Secret& key, std::string_view input) {
  std::string output(kKeySize, '\0');
  // Going on after a failure would encrypt under a key of zeros.
  if (HMAC(EVP_sha256(), key.reveal().data(), static_cast<int>(key.reveal().size()),
           as_unsigned(input), input.size(), as_writable(output), nullptr) == nullptr) {
    std::abort();
  }
  return Secret::take(output);
}

std::string checksum(std::string_view bytes) {
  std::string sum(EVP_MAX_MD_SIZE, '\0');
  if (EVP_Digest(bytes.data(), bytes.size(), as_writable(sum), nullptr, EVP_sha256(), nullptr) !=
      1) {
    std::abort();
  }
  sum.resize(kChecksumSize);
  return sum;
}

}  // namespace unclone::store
