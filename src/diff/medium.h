// The bytes of a disk or a layer, wherever they come from.
#pragma once

#include <cstring>
#include <functional>
#include <map>
#include <vector>

#include "base/io/extents.h"
#include "base/text/units.h"

namespace unclone::diff {

/// Where a journal has a newer version of a block.
struct LoggedBlock {
  std::uint64_t at = 0;
  /// What the block begins with, if that is not what the journal holds.
  std::string start;
};

/// By the offset of the block.
using LoggedBlocks = std::map<std::uint64_t, LoggedBlock>;

class Medium {
 public:
  static constexpr std::size_t kChunkSize = 64 * kKiB;
  /// Fills in the chunk at an offset, with zeros past the end.
  using Fetch = std::function<Result<void>(std::uint64_t offset, std::span<char> chunk)>;

  Medium(std::uint64_t size, Fetch fetch) : size_(size), fetch_(std::move(fetch)) {}

  Result<void> read(std::uint64_t offset, std::span<char> into);
  Result<std::string> read(std::uint64_t offset, std::size_t length);

  bool is_logged(Extent bytes) const;

  /// Reads get these in the place of the blocks themselves.
  LoggedBlocks logged;

 private:
  struct Chunk {
    std::optional<std::uint64_t> offset;
    std::string bytes;
  };

  Result<void> read_in_page(std::uint64_t offset, std::span<char> into);

  std::uint64_t size_;
  Fetch fetch_;
  std::vector<Chunk> cache_ = std::vector<Chunk>(509);
};

/// A little-endian number within `bytes`, or 0 if they end before it does.
template <class Number>
Number number_at(std::string_view bytes, std::size_t offset) {
  Number number = 0;
  if (offset + sizeof number <= bytes.size()) std::memcpy(&number, &bytes[offset], sizeof number);
  return number;
}

}  // namespace unclone::diff
