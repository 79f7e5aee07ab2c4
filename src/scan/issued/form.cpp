#include "scan/issued/form.h"

#include <bit>

namespace unclone::scan {
namespace {

/// Nothing if `text` is ASCII or is not UTF-8. Each byte then stands for one code unit.
std::shared_ptr<const Wiped<char>> utf16_units(std::string_view text) {
  Wiped<char> units;
  const auto put = [&](std::uint32_t unit) {
    units.push_back(static_cast<char>(unit));
    units.push_back(static_cast<char>(unit >> 8));
  };
  if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; })) return nullptr;
  for (std::size_t at = 0; at < text.size();) {
    const auto lead = static_cast<unsigned char>(text[at++]);
    const int length = std::countl_one(lead);
    if (length == 1 || length > 4) return nullptr;
    std::uint32_t point = lead & (0x7fU >> length);
    for (int more = 1; more < length; ++more) {
      if (at == text.size() || (text[at] & 0xc0) != 0x80) return nullptr;
      point = (point << 6) | (text[at++] & 0x3f);
    }
    if (point > 0xffff) put(0xd800 + ((point - 0x10000) >> 10));
    put(point > 0xffff ? 0xdc00 + (point & 0x3ff) : point);
  }
  return std::make_shared<const Wiped<char>>(std::move(units));
}

bool same_bytes(const Form& left, const Form& right) {
  if (left.size() != right.size()) return false;
  for (std::size_t index = 0; index < left.size(); ++index) {
    if (left.at(index) != right.at(index)) return false;
  }
  return true;
}

}  // namespace

std::string_view without_white_space(std::string_view value) {
  constexpr std::string_view kSpace = " \t\r\n\v\f";
  value.remove_prefix(std::min(value.find_first_not_of(kSpace), value.size()));
  return value.substr(0, value.find_last_not_of(kSpace) + 1);
}

std::vector<Form> Form::all_of(std::size_t secret, std::string_view value) {
  std::vector<Form> forms;
  const auto add = [&](const Form& form) {
    const auto same = [&](const Form& other) { return same_bytes(form, other); };
    if (form.size() >= kShortestValue && std::ranges::none_of(forms, same)) forms.push_back(form);
  };
  // The digits at either end that also depend on the value's neighbours are left out.
  const auto add_base64 = [&](Encoding encoding, std::size_t skipped_bits, std::size_t line) {
    const std::size_t digits = ((8 * value.size()) - skipped_bits) / 6;
    Form form(secret, encoding, value, digits + (line == 0 ? 0 : (digits - 1) / line));
    form.skipped_bits_ = skipped_bits;
    form.line_ = line;
    add(form);
  };
  add(Form(secret, Encoding::plain, value, value.size()));
  for (const std::size_t bits : {0, 2, 4}) add_base64(Encoding::base64, bits, 0);
  // The lines of OpenSSL and of base64(1).
  for (const std::size_t line : {64, 76}) add_base64(Encoding::base64, 0, line);
  for (const std::size_t bits : {0, 2, 4}) add_base64(Encoding::base64_url, bits, 0);
  add(Form(secret, Encoding::hex, value, 2 * value.size()));
  add(Form(secret, Encoding::hex_upper, value, 2 * value.size()));
  const auto units = utf16_units(value);
  for (const Encoding encoding : {Encoding::utf16le, Encoding::utf16be}) {
    Form form(secret, encoding, value, units ? units->size() : 2 * value.size());
    form.units_ = units;
    add(form);
  }
  return forms;
}

char Form::base64_at(std::size_t index) const {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/-_";
  if (line_ != 0) {
    if (index % (line_ + 1) == line_) return '\n';
    index -= index / (line_ + 1);
  }
  const std::size_t bit = skipped_bits_ + (6 * index);
  const unsigned high = static_cast<unsigned char>(value_[bit / 8]);
  const unsigned low = static_cast<unsigned char>(value_[(bit + 5) / 8]);
  const unsigned digit = (((high << 8) | low) >> (10 - (bit % 8))) & 63;
  return kDigits[digit >= 62 && encoding_ == Encoding::base64_url ? digit + 2 : digit];
}

char Form::at(std::size_t index) const {
  switch (encoding_) {
    case Encoding::plain:
      return value_[index];
    case Encoding::base64:
    case Encoding::base64_url:
      return base64_at(index);
    case Encoding::hex:
    case Encoding::hex_upper: {
      const char* digits = encoding_ == Encoding::hex ? "0123456789abcdef" : "0123456789ABCDEF";
      const unsigned byte = static_cast<unsigned char>(value_[index / 2]);
      return digits[index % 2 == 0 ? byte >> 4 : byte & 15];
    }
    case Encoding::utf16be:
      index ^= 1;
      break;
    case Encoding::utf16le:
      break;
  }
  if (units_) return (*units_)[index];
  return index % 2 == 0 ? value_[index / 2] : '\0';
}

Wiped<char> Form::bytes(std::size_t from, std::size_t count) const {
  Wiped<char> bytes(std::min(count, size_ - from));
  for (std::size_t index = 0; index < bytes.size(); ++index) bytes[index] = at(from + index);
  return bytes;
}

}  // namespace unclone::scan
