#include "diff/medium.h"

#include <algorithm>

namespace unclone::diff {

Result<void> Medium::read_in_page(std::uint64_t offset, std::span<char> into) {
  if (offset >= size_ || into.size() > size_ - offset)
    return fail(Fault::guest, "the file system points past the end of its disk");
  const std::uint64_t start = offset - (offset % kChunkSize);
  Chunk& chunk = cache_[start / kChunkSize % cache_.size()];
  if (chunk.offset != start) {
    chunk.offset.reset();
    chunk.bytes.resize(kChunkSize);
    TRY(fetch_(start, chunk.bytes));
    chunk.offset = start;
  }
  chunk.bytes.copy(into.data(), into.size(), offset - start);
  return {};
}

Result<void> Medium::read(std::uint64_t offset, std::span<char> into) {
  while (!into.empty()) {
    const std::size_t within = offset % kPageSize;
    const std::span<char> piece =
        into.first(std::min<std::size_t>(into.size(), kPageSize - within));
    const auto newer = logged.find(offset - within);
    TRY(read_in_page(newer == logged.end() ? offset : newer->second.at + within, piece));
    if (newer != logged.end() && within < newer->second.start.size())
      newer->second.start.copy(piece.data(), piece.size(), within);
    offset += piece.size();
    into = into.subspan(piece.size());
  }
  return {};
}

Result<std::string> Medium::read(std::uint64_t offset, std::size_t length) {
  std::string bytes(length, '\0');
  TRY(read(offset, std::span(bytes)));
  return bytes;
}

bool Medium::is_logged(Extent bytes) const {
  const auto next = logged.lower_bound(bytes.offset - (bytes.offset % kPageSize));
  return next != logged.end() && next->first < bytes.end();
}

}  // namespace unclone::diff
