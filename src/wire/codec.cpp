#include "wire/codec.h"

namespace unclone::wire {

void Encoder::put(std::string_view text) {
  put_varint(text.size());
  bytes_ += text;
}

void Encoder::put_varint(std::uint64_t number) {
  for (; number >= 0x80; number >>= 7) bytes_ += static_cast<char>(number | 0x80);
  bytes_ += static_cast<char>(number);
}

void Encoder::put_length_before(std::size_t start) {
  Encoder length;
  length.put_varint(bytes_.size() - start);
  bytes_.insert(start, length.bytes_);
}

bool Decoder::get(std::string_view& text) {
  std::uint64_t length = 0;
  if (!get_varint(length) || length > rest_.size()) return false;
  text = rest_.substr(0, length);
  rest_.remove_prefix(length);
  return true;
}

bool Decoder::get(std::string& text) {
  std::string_view view;
  if (!get(view)) return false;
  text = view;
  return true;
}

bool Decoder::get(Secret& secret) {
  std::string_view view;
  if (!get(view)) return false;
  secret = Secret(view);
  return true;
}

bool Decoder::get_varint(std::uint64_t& number) {
  number = 0;
  for (unsigned shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
    const auto byte = static_cast<unsigned char>(rest_.front());
    rest_.remove_prefix(1);
    if (shift == 63 && byte > 1) return false;
    number |= std::uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return true;
  }
  return false;
}

}  // namespace unclone::wire
