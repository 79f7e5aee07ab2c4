#include "base/text/unicode.h"

#include <cstdint>
#include <iterator>

#include <boost/locale/utf.hpp>

namespace unclone {
using Utf8 = boost::locale::utf::utf_traits<char>;

std::optional<std::string> decode_text(std::string_view bytes) {
  if (bytes.starts_with("\xef\xbb\xbf")) return std::string(bytes.substr(3));
  const std::size_t low = bytes.starts_with("\xfe\xff") ? 1 : 0;
  if (low == 0 && !bytes.starts_with("\xff\xfe")) return std::string(bytes);
  if (bytes.size() % 2 != 0) return std::nullopt;
  const auto unit = [&](std::size_t at) -> std::uint32_t {
    return static_cast<std::uint8_t>(bytes[at + low]) +
           (256U * static_cast<std::uint8_t>(bytes[at + 1 - low]));
  };
  std::string text;
  text.reserve(2 * bytes.size());  // It may be a secret, of which growing would leave copies.
  for (std::size_t at = 2; at < bytes.size(); at += 2) {
    std::uint32_t point = unit(at);
    if ((point & 0xf800) == 0xd800) {
      at += 2;
      if (point >= 0xdc00 || at == bytes.size() || (unit(at) & 0xfc00) != 0xdc00)
        return std::nullopt;
      point = 0x10000 + ((point & 0x3ff) << 10) + (unit(at) & 0x3ff);
    }
    Utf8::encode(point, std::back_inserter(text));
  }
  return text;
}

bool is_utf8(std::string_view bytes) {
  for (const char* next = bytes.begin(); next != bytes.end();) {
    if (!boost::locale::utf::is_valid_codepoint(Utf8::decode(next, bytes.end()))) return false;
  }
  return true;
}

}  // namespace unclone
