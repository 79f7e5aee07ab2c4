// Bytes that must not be shown: they cannot be formatted, and are wiped when dropped.
#pragma once

#include <algorithm>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/random.h"

namespace unclone {

inline void wipe(std::span<char> bytes) {
  if (!bytes.empty()) ::explicit_bzero(bytes.data(), bytes.size());
}

class Secret {
 public:
  Secret() = default;
  explicit Secret(std::string_view bytes) : bytes_(bytes.begin(), bytes.end()) {}
  Secret(const Secret&) = default;
  Secret(Secret&&) noexcept = default;
  Secret& operator=(Secret other) noexcept {
    bytes_.swap(other.bytes_);
    return *this;
  }
  ~Secret() { wipe(bytes_); }

  static Secret random(std::size_t count) {
    Secret secret;
    secret.bytes_.resize(count);
    fill_random(secret.bytes_);
    return secret;
  }

  /// Takes the content of `bytes`, and wipes it there.
  static Secret take(std::string& bytes) {
    Secret secret(bytes);
    wipe(bytes);
    return secret;
  }

  std::string_view reveal() const { return {bytes_.data(), bytes_.size()}; }

 private:
  std::vector<char> bytes_;
};

}  // namespace unclone
