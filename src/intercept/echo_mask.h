// Keeps an answer that repeats a key from bringing that key into the guest.
//
// A copy is overwritten with as many '*', so that every length in the answer stays right.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "base/secret.h"

namespace unclone::intercept {

class EchoMask {
 public:
  EchoMask();

  /// As it is, in lower case, as a URL or JSON would escape it, and at any place in base64.
  void add(std::string_view value);
  bool is_empty() const { return forms_.empty(); }

  /// Masks the copies that begin in `text` before `end`, and returns whether there was one.
  bool apply(std::string& text, std::size_t end = SIZE_MAX) const;
  /// Where the tail of `text` begins that may be the start of a copy. It goes by the kinds of
  /// characters alone, or a guest could guess a key byte by byte from what is held back.
  std::size_t start_of_tail(std::string_view text) const;

 private:
  struct Form {
    Secret text;
    /// Then the characters beside it hold bits of the value too.
    bool is_base64 = false;
  };

  void add_form(std::string text, bool is_base64);

  std::vector<Form> forms_;
  std::array<bool, 256> in_a_word_{};
  std::size_t longest_ = 0;
};

/// A mask for bytes that arrive in pieces.
class MaskedStream {
 public:
  explicit MaskedStream(const EchoMask& mask) : mask_(&mask) {}

  /// Appends to `out` all but the tail, or with `flush` all. Returns whether it masked anything.
  bool feed(std::string_view piece, bool flush, std::string& out);
  std::size_t held() const { return held_.size(); }

 private:
  const EchoMask* mask_;
  std::string held_;
};

}  // namespace unclone::intercept
