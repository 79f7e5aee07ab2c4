#include "base/text/base64.h"

#include <openssl/evp.h>

#include "base/bytes.h"
#include "base/text/text.h"

namespace unclone {

std::string to_base64(std::string_view bytes) {
  std::string text((4 * ((bytes.size() + 2) / 3)) + 1, '\0');
  text.resize(
      EVP_EncodeBlock(as_writable(text), as_unsigned(bytes), static_cast<int>(bytes.size())));
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  text = trim(text);
  if (text.empty()) return "";
  // OpenSSL takes '=' anywhere for a zero, skips a last '-', and counts the padding as content.
  const int padding = (text.ends_with("=") ? 1 : 0) + (text.ends_with("==") ? 1 : 0);
  const std::string_view digits = text.substr(0, text.size() - padding);
  if (digits.find('=') != std::string_view::npos || digits.ends_with('-')) return std::nullopt;
  std::string bytes(text.size(), '\0');
  const int size =
      EVP_DecodeBlock(as_writable(bytes), as_unsigned(text), static_cast<int>(text.size()));
  if (size < padding) return std::nullopt;
  bytes.resize(size - padding);
  return bytes;
}

}  // namespace unclone
