#include "store/format.h"

#include "base/text/text.h"
#include "store/keys/cipher.h"

namespace unclone::store {
namespace {

constexpr std::string_view kFrameMagic = "UNCLONE";
constexpr std::size_t kLengthAt = kFrameMagic.size() + 1;
constexpr std::size_t kBodyAt = kLengthAt + 8;

}  // namespace

std::string frame(std::string_view body, std::uint8_t version) {
  std::string bytes(kFrameMagic);
  bytes += static_cast<char>(version);
  for (unsigned shift = 0; shift < 64; shift += 8) bytes += static_cast<char>(body.size() >> shift);
  bytes += body;
  return bytes + checksum(bytes);
}

Result<std::string_view> unframe(std::string_view what, std::string_view bytes) {
  if (bytes.size() < kBodyAt + kChecksumSize) return fail(Fault::damaged, "{} is truncated", what);
  const std::string_view covered = bytes.substr(0, bytes.size() - kChecksumSize);
  const std::string_view body = covered.substr(kBodyAt);
  if (!bytes.starts_with(kFrameMagic) || !bytes.ends_with(checksum(covered))) {
    std::uint64_t length = 0;
    for (std::size_t at = kBodyAt; at-- > kLengthAt;) {
      length = length << 8U | static_cast<unsigned char>(bytes[at]);
    }
    const bool cut = bytes.starts_with(kFrameMagic) && length > body.size();
    return fail(Fault::damaged, "{} {}", what, cut ? "is truncated" : "fails its check");
  }
  const auto version = static_cast<std::uint8_t>(bytes[kFrameMagic.size()]);
  if (version == kFormatVersion) return body;
  if (version < kFormatVersion) return fail(Fault::damaged, "{} has no known format", what);
  return fail(Fault::conflict,
              "{} has the newer format {}, and this build reads {}; upgrade Unclone", what, version,
              kFormatVersion);
}

std::string random_id() {
  return to_hex(random_bytes(kIdDigits / 2));
}

bool is_pack_name(std::string_view name) {
  return name.find('/') == kIdDigits && is_hex(name.substr(0, kIdDigits), kIdDigits) &&
         parse_number<std::uint32_t>(name.substr(kIdDigits + 1));
}

Result<void> check_object_name(std::string_view name) {
  constexpr std::size_t kLongest = 128;
  if (!name.empty() && name.size() <= kLongest && name.front() != '.' &&
      to_lower(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-") ==
          std::string::npos) {
    return {};
  }
  return fail(Fault::invalid, "'{}' cannot be the name of a stored object",
              printable(name.substr(0, kLongest)));
}

}  // namespace unclone::store
