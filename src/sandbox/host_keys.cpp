#include "sandbox/host_keys.h"

#include <arpa/inet.h>

#include <memory>

#include <openssl/bn.h>
#include <openssl/core_names.h>
#include <openssl/evp.h>

#include "base/bytes.h"
#include "base/text/base64.h"

namespace unclone::sandbox {
namespace {

using Key = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;

/// SSH's wire form, in a buffer that never moves and is wiped when dropped.
class SshBytes {
 public:
  SshBytes() { bytes_.reserve(1024); }
  SshBytes(const SshBytes&) = delete;
  SshBytes& operator=(const SshBytes&) = delete;
  ~SshBytes() { wipe(bytes_); }

  SshBytes& raw(std::string_view bytes) {
    bytes_ += bytes;
    return *this;
  }
  SshBytes& number(std::size_t value) {
    return raw(bytes_of(htonl(static_cast<std::uint32_t>(value))));
  }
  SshBytes& field(std::string_view bytes) { return number(bytes.size()).raw(bytes); }
  std::string_view view() const { return bytes_; }

 private:
  std::string bytes_;
};

Secret base64(std::string_view bytes) {
  std::string text = to_base64(bytes);
  return Secret::take(text);
}

/// `public_part` begins with the algorithm's name; the private part repeats it, then has `secret`.
wire::HostKey to_files(std::string type, std::string_view algorithm, std::string_view public_part,
                       std::string_view secret) {
  constexpr std::size_t kBlock = 8;
  constexpr std::size_t kLineLength = 70;
  const std::string check = random_bytes(4);
  SshBytes private_part;
  private_part.raw(check).raw(check).raw(public_part).field(secret).field("");
  for (char pad = 1; private_part.view().size() % kBlock != 0; ++pad) private_part.raw({&pad, 1});

  SshBytes file;
  file.raw({"openssh-key-v1\0", 15}).field("none").field("none").field("").number(1);
  file.field(public_part).field(private_part.view());
  const Secret encoded = base64(file.view());
  SshBytes text;
  text.raw("-----BEGIN OPENSSH PRIVATE KEY-----\n");
  for (std::size_t at = 0; at < encoded.reveal().size(); at += kLineLength) {
    text.raw(encoded.reveal().substr(at, kLineLength)).raw("\n");
  }
  text.raw("-----END OPENSSH PRIVATE KEY-----\n");
  return {std::move(type), Secret(text.view()),
          fmt::format("{} {}\n", algorithm, base64(public_part).reveal())};
}

Result<Secret> key_bytes(const Key& key, const char* name) {
  std::string bytes(128, '\0');
  std::size_t size = 0;
  if (!key || EVP_PKEY_get_octet_string_param(key.get(), name, as_writable(bytes), bytes.size(),
                                              &size) != 1) {
    return fail(Fault::internal, "OpenSSL cannot make an SSH host key");
  }
  bytes.resize(size);
  return Secret::take(bytes);
}

Result<wire::HostKey> make_ed25519() {
  constexpr std::string_view kAlgorithm = "ssh-ed25519";
  const Key key(EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519"), EVP_PKEY_free);
  const Secret point = TRY(key_bytes(key, OSSL_PKEY_PARAM_PUB_KEY));
  const Secret seed = TRY(key_bytes(key, OSSL_PKEY_PARAM_PRIV_KEY));
  return to_files("ed25519", kAlgorithm, SshBytes().field(kAlgorithm).field(point.reveal()).view(),
                  SshBytes().raw(seed.reveal()).raw(point.reveal()).view());
}

Result<wire::HostKey> make_ecdsa() {
  constexpr std::string_view kAlgorithm = "ecdsa-sha2-nistp256";
  const Key key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free);
  const Secret point = TRY(key_bytes(key, OSSL_PKEY_PARAM_PUB_KEY));
  BIGNUM* scalar = nullptr;
  if (EVP_PKEY_get_bn_param(key.get(), OSSL_PKEY_PARAM_PRIV_KEY, &scalar) != 1) {
    return fail(Fault::internal, "OpenSSL cannot make an SSH host key");
  }
  // SSH's numbers are signed, so one whose top bit is set gets a zero byte in front.
  std::string number((BN_num_bits(scalar) / 8) + 1, '\0');
  BN_bn2binpad(scalar, as_writable(number), static_cast<int>(number.size()));
  BN_clear_free(scalar);
  return to_files("ecdsa", kAlgorithm,
                  SshBytes().field(kAlgorithm).field("nistp256").field(point.reveal()).view(),
                  Secret::take(number).reveal());
}

}  // namespace

Result<std::vector<wire::HostKey>> make_host_keys() {
  wire::HostKey first = TRY(make_ed25519());
  wire::HostKey second = TRY(make_ecdsa());
  return std::vector{std::move(first), std::move(second)};
}

}  // namespace unclone::sandbox
