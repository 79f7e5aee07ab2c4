#include "oci/blob.h"

#include <algorithm>

#include "base/digest.h"
#include "base/text/text.h"
#include "oci/bounds.h"

namespace unclone::oci {

Result<Sha256> Sha256::parse(std::string_view text) {
  constexpr std::string_view kPrefix = "sha256:";
  if (!text.starts_with(kPrefix) || !is_hex(text.substr(kPrefix.size()), 64)) {
    return fail(Fault::invalid, "{} is not a SHA-256 digest", shown(text));
  }
  return Sha256(std::string(text.substr(kPrefix.size())));
}

Sha256 Sha256::of(std::string_view bytes) {
  return Sha256(Digest().add(bytes).finish());
}

Result<void> Sha256::check(std::string_view found) const {
  if (found == hex_) return {};
  return fail(Fault::invalid, "the content does not match its digest, {}", text());
}

Result<Blob> Blob::whole(Fd file) {
  const std::uint64_t size = TRY(file.size());
  return Blob{std::make_shared<const Fd>(std::move(file)), 0, size};
}

Result<std::string_view> Blob::read(std::uint64_t at, std::span<char> buffer) const {
  const std::size_t wanted = std::min<std::uint64_t>(buffer.size(), size - std::min(at, size));
  if (TRY(file->read_at(offset + at, buffer.first(wanted))) != wanted) {
    return fail(Fault::invalid, "the file is cut short");
  }
  return std::string_view(buffer.data(), wanted);
}

Result<std::string> Blob::text() const {
  if (size > kLargestJson) {
    return fail(Fault::too_large, "an image's JSON may have at most {}", format_size(kLargestJson));
  }
  std::string content(size, '\0');
  TRY(read(0, content));
  return content;
}

std::string shown(std::string_view text) {
  constexpr std::size_t kLongest = 160;
  return fmt::format("'{}{}'", printable(text.substr(0, kLongest)),
                     text.size() > kLongest ? "..." : "");
}

}  // namespace unclone::oci
