// Some of the pages of a guest's memory, held in ours.
#pragma once

#include <span>
#include <vector>

#include "base/io/sparse.h"

namespace unclone {

/// The content lies packed in one mapping, which core dumps leave out.
class Pages {
 public:
  Pages() = default;
  /// Makes room for `extents`, which are in order and do not overlap.
  static Result<Pages> allocate(std::vector<Extent> extents);

  Pages(Pages&& other) noexcept
      : extents_(std::move(other.extents_)), bytes_(std::exchange(other.bytes_, {})) {}
  Pages& operator=(Pages&& other) noexcept {
    extents_.swap(other.extents_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Pages();

  const std::vector<Extent>& extents() const { return extents_; }
  /// The content of all extents, one after the other.
  std::span<char> bytes() { return bytes_; }
  std::string_view bytes() const { return {bytes_.data(), bytes_.size()}; }

  Result<void> for_each(const PieceSink& sink) const;

 private:
  std::vector<Extent> extents_;
  std::span<char> bytes_;
};

}  // namespace unclone
