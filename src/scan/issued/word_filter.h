// A set of words that answers in one memory access, and wrongly says yes about once in 500 times.
#pragma once

#include <bit>
#include <cstdint>

#include "base/random.h"
#include "scan/scratch.h"

namespace unclone::scan {

class WordFilter {
 public:
  explicit WordFilter(std::size_t words)
      : bits_(std::bit_ceil(std::clamp<std::size_t>(8 * words, 2048, std::size_t{1} << 19))),
        shift_(64 - std::countr_zero(64 * bits_.size())) {}

  void add(std::uint64_t word) { bits_[slot(word) / 64] |= std::uint64_t{1} << (slot(word) % 64); }
  bool may_hold(std::uint64_t word) const {
    const std::uint64_t* const bits = bits_.data();  // Spares the check of bounds.
    return ((bits[slot(word) / 64] >> (slot(word) % 64)) & 1) != 0;
  }

 private:
  std::uint64_t slot(std::uint64_t word) const { return (word * multiplier_) >> shift_; }

  Wiped<std::uint64_t> bits_;
  int shift_;
  /// Random, so that a guest cannot choose words that pass.
  std::uint64_t multiplier_ = random_number() | 1;
};

}  // namespace unclone::scan
