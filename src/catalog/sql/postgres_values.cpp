#include "catalog/sql/postgres_values.h"

#include "base/text/base64.h"
#include "base/text/unicode.h"

namespace unclone::catalog {
namespace {

// From pg_type. They are the same in every version.
constexpr unsigned kBoolType = 16;
constexpr unsigned kBytesType = 17;
constexpr unsigned kInt8Type = 20;
constexpr unsigned kInt4Type = 23;
constexpr unsigned kTextType = 25;

/// Text that begins with this goes on in base64.
constexpr char kEscape = '\1';

}  // namespace

PostgresValue to_postgres(const Value& value) {
  if (const auto* number = std::get_if<std::int64_t>(&value)) {
    std::string bytes;
    for (int shift = 56; shift >= 0; shift -= 8) bytes += static_cast<char>(*number >> shift);
    return {kInt8Type, bytes};
  }
  if (const auto* text = std::get_if<std::string>(&value)) {
    const bool fits =
        !text->starts_with(kEscape) && text->find('\0') == std::string::npos && is_utf8(*text);
    return {kTextType, fits ? *text : kEscape + to_base64(*text)};
  }
  if (const auto* blob = std::get_if<Blob>(&value)) return {kBytesType, blob->bytes};
  return {};
}

Value from_postgres(PostgresValue value) {
  if (value.type == kBytesType) return Blob{std::move(value.bytes)};
  if (value.type == kInt8Type || value.type == kInt4Type || value.type == kBoolType) {
    std::uint64_t number = !value.bytes.empty() && (value.bytes[0] & 0x80) != 0 ? UINT64_MAX : 0;
    for (const char byte : value.bytes) number = (number << 8U) | static_cast<std::uint8_t>(byte);
    return static_cast<std::int64_t>(number);
  }
  if (!value.bytes.starts_with(kEscape)) return std::move(value.bytes);
  return from_base64(value.bytes.substr(1)).value_or("");
}

}  // namespace unclone::catalog
