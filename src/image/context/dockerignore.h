// The patterns of a .dockerignore, with Docker's rules. They may be a tenant's.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace unclone::image {

/// Paths are relative to the context, in their normal form.
class Dockerignore {
 public:
  static constexpr std::size_t kLargest = std::size_t{256} << 10;

  /// A mistake is reported as "FILE:LINE: cause".
  static Result<Dockerignore> parse(std::string_view bytes, std::string_view file);

  /// The last pattern that matches the path, or a folder above it, decides.
  bool excludes(std::string_view path) const;
  /// Whether a pattern with '!' could match something below the folder.
  bool may_include_below(std::string_view folder) const;

 private:
  struct Token {
    enum class Kind : std::uint8_t {
      one_of,   ///< A character in one of the ranges.
      none_of,  ///< A character in none of them.
      name,     ///< Any text without a slash.
      folders,  ///< Nothing, or any text that ends with a slash.
      any,      ///< Any text.
    };
    Kind kind = Kind::one_of;
    /// The first and the last character of each.
    std::u32string ranges;

    bool takes(char32_t letter) const;
    /// From the places in `text` at which it may start, those at which it may end.
    std::vector<std::size_t> advance(const std::vector<std::size_t>& starts,
                                     std::u32string_view text) const;
  };

  struct Pattern {
    bool is_exception = false;
    std::vector<Token> tokens;
  };

  static Result<Token> take_class(std::u32string_view& rest);
  static Result<std::vector<Token>> compile(std::u32string_view pattern);

  std::vector<Pattern> patterns_;
};

}  // namespace unclone::image
