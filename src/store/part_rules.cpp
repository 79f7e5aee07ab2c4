#include "store/part_rules.h"

#include "base/text/units.h"

namespace unclone::store {

Result<void> PartRules::begin_part(const std::string& name, std::uint64_t size) {
  constexpr std::size_t kMostParts = 1024;
  constexpr std::size_t kLongestName = 256;
  if (names_.size() == kMostParts || name.size() > kLongestName || size > 16384 * kGiB) {
    return fail(Fault::too_large, "a part is past the limits of an object");
  }
  if (!names_.insert(name).second) return fail(Fault::invalid, "two parts have the same name");
  size_ = size;
  end_ = 0;
  return {};
}

Result<void> PartRules::add(Extent piece) {
  constexpr std::size_t kMostGaps = std::size_t{1} << 23U;
  if (names_.empty() || piece.offset > size_ || piece.length > size_ - piece.offset) {
    return fail(Fault::invalid, "a piece lies outside its part");
  }
  if (piece.length == 0) return {};
  if (piece.offset != end_) {
    if (piece.offset < end_ || piece.offset % kPageSize != 0) {
      return fail(Fault::invalid, "a piece is out of order, or off a page boundary");
    }
    if (++gaps_ > kMostGaps) return fail(Fault::too_large, "an object has too many pieces");
  }
  end_ = piece.end();
  return {};
}

}  // namespace unclone::store
