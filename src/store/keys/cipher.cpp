#include "store/keys/cipher.h"

#include <array>
#include <climits>
#include <cstdlib>
#include <memory>

#include <openssl/core_names.h>
#include <openssl/evp.h>

#include "base/bytes.h"

namespace unclone::store {
namespace {

enum Direction : std::uint8_t { kDecrypt = 0, kEncrypt = 1 };

// OpenSSL takes as long to look an algorithm up as to run it over some KiB, so each is looked up
// once. They are never freed, as other threads may still run at the exit.
const EVP_CIPHER* aes_gcm() {
  static const EVP_CIPHER* const cipher = EVP_CIPHER_fetch(nullptr, "AES-256-GCM", nullptr);
  return cipher;
}

const EVP_MD* sha256() {
  static const EVP_MD* const digest = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  return digest;
}

/// To be copied, and given a real key. Its own is all zeros, which to HMAC is the empty key.
const EVP_MAC_CTX* blank_hmac() {
  static const EVP_MAC_CTX* const blank = [] {
    std::string name = "SHA256";
    const std::array parameters = {
        OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, name.data(), 0),
        OSSL_PARAM_construct_end()};
    const std::array<unsigned char, kKeySize> key{};
    EVP_MAC* const hmac = EVP_MAC_fetch(nullptr, "HMAC", nullptr);
    EVP_MAC_CTX* const made = hmac == nullptr ? nullptr : EVP_MAC_CTX_new(hmac);
    if (made == nullptr || EVP_MAC_init(made, key.data(), key.size(), parameters.data()) != 1)
      std::abort();
    return made;
  }();
  return blank;
}

/// `output` is as long as the pieces of `input` together. `tag` is checked when decrypting, and
/// filled in when encrypting.
bool run_gcm(Direction direction, const Secret& key, std::string_view nonce,
             std::string_view context, std::initializer_list<std::string_view> input,
             std::span<char> output, std::span<char> tag) {
  if (key.reveal().size() != kKeySize || nonce.size() != kNonceSize || output.size() > INT_MAX)
    return false;
  const std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> owner(EVP_CIPHER_CTX_new(),
                                                                              EVP_CIPHER_CTX_free);
  EVP_CIPHER_CTX* const gcm = owner.get();
  int length = 0;
  const auto update = [&](unsigned char* to, std::string_view from) {
    return from.empty() || EVP_CipherUpdate(gcm, to, &length, as_unsigned(from),
                                            static_cast<int>(from.size())) == 1;
  };
  const auto pass_tag = [&](Direction when, int control) {
    return direction != when || EVP_CIPHER_CTX_ctrl(gcm, control, kTagSize, tag.data()) == 1;
  };
  if (gcm == nullptr ||
      EVP_CipherInit_ex(gcm, aes_gcm(), nullptr, as_unsigned(key.reveal()), as_unsigned(nonce),
                        direction) != 1 ||
      !update(nullptr, context)) {
    return false;
  }
  const auto next = [&] { return reinterpret_cast<unsigned char*>(output.data()); };
  for (const std::string_view piece : input) {
    if (piece.size() > output.size() || !update(next(), piece)) return false;
    output = output.subspan(piece.size());
  }
  return output.empty() && pass_tag(kDecrypt, EVP_CTRL_GCM_SET_TAG) &&
         EVP_CipherFinal_ex(gcm, next(), &length) == 1 && pass_tag(kEncrypt, EVP_CTRL_GCM_GET_TAG);
}

Result<void> encrypt_into(std::span<char> room, const Secret& key, std::string_view nonce,
                          std::string_view context, std::initializer_list<std::string_view> plain) {
  if (run_gcm(kEncrypt, key, nonce, context, plain, room.first(room.size() - kTagSize),
              room.last(kTagSize))) {
    return {};
  }
  return fail(Fault::internal, "OpenSSL cannot encrypt with AES-256-GCM");
}

}  // namespace

Result<std::string> encrypt(const Secret& key, std::string_view nonce, std::string_view context,
                            std::string_view plain) {
  std::string sealed(plain.size() + kTagSize, '\0');
  TRY(encrypt_into(sealed, key, nonce, context, {plain}));
  return sealed;
}

std::optional<std::string> decrypt(const Secret& key, std::string_view nonce,
                                   std::string_view context, std::string_view sealed) {
  if (sealed.size() < kTagSize) return std::nullopt;
  std::string tag(sealed.substr(sealed.size() - kTagSize));
  sealed.remove_suffix(kTagSize);
  std::string plain(sealed.size(), '\0');
  if (!run_gcm(kDecrypt, key, nonce, context, {sealed}, plain, tag)) return std::nullopt;
  return plain;
}

Result<void> lock_up_into(std::span<char> room, const Secret& key, std::string_view context,
                          std::initializer_list<std::string_view> plain) {
  fill_random(room.first(kNonceSize));
  return encrypt_into(room.subspan(kNonceSize), key, {room.data(), kNonceSize}, context, plain);
}

Result<std::string> lock_up(const Secret& key, std::string_view context, std::string_view plain) {
  std::string locked(plain.size() + kLockOverhead, '\0');
  TRY(lock_up_into(locked, key, context, {plain}));
  return locked;
}

std::optional<std::string> unlock(const Secret& key, std::string_view context,
                                  std::string_view locked) {
  if (locked.size() < kNonceSize) return std::nullopt;
  return decrypt(key, locked.substr(0, kNonceSize), context, locked.substr(kNonceSize));
}

Secret derive(const Secret& key, std::string_view input) {
  std::string output(kKeySize, '\0');
  const std::unique_ptr<EVP_MAC_CTX, decltype(&EVP_MAC_CTX_free)> hmac(
      EVP_MAC_CTX_dup(blank_hmac()), EVP_MAC_CTX_free);
  const std::string_view secret = key.reveal();
  std::size_t length = 0;
  // Going on after a failure would encrypt under a key of zeros.
  if (!hmac || EVP_MAC_init(hmac.get(), as_unsigned(secret), secret.size(), nullptr) != 1 ||
      EVP_MAC_update(hmac.get(), as_unsigned(input), input.size()) != 1 ||
      EVP_MAC_final(hmac.get(), as_writable(output), &length, output.size()) != 1) {
    std::abort();
  }
  return Secret::take(output);
}

std::string checksum(std::string_view bytes) {
  std::string sum(EVP_MAX_MD_SIZE, '\0');
  if (EVP_Digest(bytes.data(), bytes.size(), as_writable(sum), nullptr, sha256(), nullptr) != 1) {
    std::abort();
  }
  sum.resize(kChecksumSize);
  return sum;
}

}  // namespace unclone::store
