// One way in which an issued value can lie in memory.
#pragma once

#include "scan/image.h"
#include "scan/issued/encoding.h"
#include "scan/scratch.h"

namespace unclone::scan {

/// Its bytes are computed on demand: all forms together are twenty times the size of the value.
class Form {
 public:
  /// The distinct forms of `value`, which must outlive them.
  static std::vector<Form> all_of(std::size_t secret, std::string_view value);

  std::size_t secret() const { return secret_; }
  Encoding encoding() const { return encoding_; }
  std::size_t size() const { return size_; }
  char at(std::size_t index) const;
  /// Up to `count` bytes, starting at `from`.
  Wiped<char> bytes(std::size_t from, std::size_t count) const;

 private:
  Form(std::size_t secret, Encoding encoding, std::string_view value, std::size_t size)
      : secret_(secret), encoding_(encoding), value_(value), size_(size) {}
  char base64_at(std::size_t index) const;

  std::size_t secret_;
  Encoding encoding_;
  std::string_view value_;
  std::size_t size_;
  /// Base64: the bits of the value before its first whole digit, and the digits in a line, or 0.
  std::size_t skipped_bits_ = 0;
  std::size_t line_ = 0;
  /// UTF-16: the little-endian code units, where they are not just the value's bytes.
  std::shared_ptr<const Wiped<char>> units_;
};

std::string_view without_white_space(std::string_view value);

}  // namespace unclone::scan
