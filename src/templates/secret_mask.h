// Keeping a build's secrets out of what it tells. It catches accidents, such as `set -x`.
#pragma once

#include <functional>
#include <vector>

#include "templates/build_options.h"

namespace unclone::templates {

/// Knows each line of each value, and of its base64.
class SecretMask {
 public:
  explicit SecretMask(const BuildSecrets& secrets);
  void add_forms(std::string_view name, const Secret& secret);

  /// The first `most` bytes of `text`, with "***" for whatever in them is part of a secret.
  std::string apply(std::string_view text, std::size_t most = std::string_view::npos) const;
  std::size_t longest() const { return longest_; }

 private:
  void add(std::string_view piece);
  void add_base64(std::string_view bytes);

  std::vector<Secret> pieces_;
  std::size_t longest_ = 0;
};

/// Makes masked lines of one stream, however its pieces fall.
class MaskedLines {
 public:
  static constexpr std::size_t kLongestLine = 4096;

  MaskedLines(const SecretMask& mask, std::function<void(const std::string&)> sink)
      : mask_(&mask), sink_(std::move(sink)) {}

  void feed(std::string_view bytes);
  /// Passes on a line that has not ended.
  void flush();

 private:
  const SecretMask* mask_;
  std::function<void(const std::string&)> sink_;
  std::string line_;
};

}  // namespace unclone::templates
