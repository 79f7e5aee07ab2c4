// The pieces that an image is stored in, and the digests that name them.
#pragma once

#include <memory>
#include <string>

#include "base/io/fd.h"

namespace unclone::oci {

/// A digest whose form has been checked, so it can be part of a path or of an argument.
class Sha256 {
 public:
  /// Reads "sha256:HEX".
  static Result<Sha256> parse(std::string_view text);
  static Sha256 of(std::string_view bytes);

  const std::string& hex() const { return hex_; }
  std::string text() const { return "sha256:" + hex_; }
  /// Fails unless the content's digest, `found`, is this one.
  Result<void> check(std::string_view found) const;

  bool operator==(const Sha256&) const = default;

 private:
  explicit Sha256(std::string hex) : hex_(std::move(hex)) {}

  std::string hex_;
};

/// A stretch of a file.
struct Blob {
  static Result<Blob> whole(Fd file);

  /// Fills `buffer`, or as much of it as the blob has from `at` on.
  Result<std::string_view> read(std::uint64_t at, std::span<char> buffer) const;
  /// All of a blob that is no larger than kLargestJson.
  Result<std::string> text() const;

  std::shared_ptr<const Fd> file;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

/// Text from an image, made fit for a message.
std::string shown(std::string_view text);

}  // namespace unclone::oci
