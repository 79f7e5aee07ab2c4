#include "http/message.h"

#include "base/text/text.h"

namespace unclone::http {

std::string percent_encode(std::string_view text) {
  std::string encoded;
  for (const unsigned char byte : text) {
    const bool is_plain =
        std::isalnum(byte) != 0 || byte == '-' || byte == '.' || byte == '_' || byte == '~';
    encoded += is_plain ? std::string(1, static_cast<char>(byte)) : fmt::format("%{:02X}", byte);
  }
  return encoded;
}

Result<std::string> percent_decode(std::string_view text, bool plus_is_space) {
  std::string decoded;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '%') {
      decoded += plus_is_space && text[at] == '+' ? ' ' : text[at];
      continue;
    }
    const std::string_view digits = text.substr(at + 1, 2);
    const std::optional<std::uint8_t> byte = parse_number<std::uint8_t>(digits, 16);
    if (!byte || digits.size() != 2)
      return fail(Fault::invalid, "the URL has a '%' without two hex digits");
    if (*byte == 0) return fail(Fault::invalid, "the URL holds a NUL byte");
    decoded += static_cast<char>(*byte);
    at += 2;
  }
  return decoded;
}

Result<void> parse_target(std::string_view target, Request& request) {
  const std::size_t mark = std::min(target.find('?'), target.size());
  for (const std::string_view segment : split(target.substr(0, mark), '/')) {
    request.path.push_back(TRY(percent_decode(segment, false)));
  }
  for (const std::string_view pair : split(target.substr(std::min(mark + 1, target.size())), '&')) {
    const std::size_t equals = std::min(pair.find('='), pair.size());
    std::string name = TRY(percent_decode(pair.substr(0, equals), true));
    std::string value = TRY(percent_decode(pair.substr(std::min(equals + 1, pair.size())), true));
    request.query.emplace(std::move(name), std::move(value));
  }
  return {};
}

}  // namespace unclone::http
