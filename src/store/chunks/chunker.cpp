#include "store/chunks/chunker.h"

#include <algorithm>

#include "base/io/wait.h"

namespace unclone::store {
namespace {

constexpr std::size_t kBatchSize = 4 * kMiB;

}  // namespace

Result<void> Chunker::begin_part(std::string name, std::uint64_t size) {
  if (state_) state_ = rules_.begin_part(name, size);
  if (state_) parts_.push_back({std::move(name), size});
  return state_;
}

Result<void> Chunker::add(std::uint64_t offset, std::string_view bytes) {
  if (state_) state_ = add_piece(offset, bytes);
  return state_;
}

Result<void> Chunker::add_piece(std::uint64_t offset, std::string_view bytes) {
  TRY(check_interrupted());
  TRY(rules_.add({offset, bytes.size()}));
  if (bytes.empty()) return {};
  std::vector<Extent>& extents = parts_.back().extents;
  if (extents.empty() || extents.back().end() != offset) extents.push_back({offset, 0});
  extents.back().length += bytes.size();
  while (!bytes.empty()) {
    const std::string_view within_page = bytes.substr(0, kPageSize - (offset % kPageSize));
    if (!is_all_zero(within_page)) TRY(add_to_page(offset, within_page));
    offset += within_page.size();
    bytes.remove_prefix(within_page.size());
  }
  return {};
}

Result<void> Chunker::add_to_page(std::uint64_t offset, std::string_view bytes) {
  std::vector<Window>& windows = parts_.back().windows;
  if (windows.empty() || windows.back().number != offset / kWindowSize) {
    if (filling_.used + kWindowSize > kBatchSize) TRY(hand_over());
    if (filling_.room.bytes().empty()) filling_.room = TRY(Pages::allocate({{0, kBatchSize}}));
    windows.push_back({offset / kWindowSize});
    filling_.chunks.emplace_back(filling_.room.bytes().data() + filling_.used, 0);
  }
  const auto page = static_cast<std::uint16_t>(1U << (offset % kWindowSize / kPageSize));
  if ((windows.back().pages & page) == 0) {
    windows.back().pages |= page;
    if (bytes.size() < kPageSize)
      std::ranges::fill(filling_.room.bytes().subspan(filling_.used, kPageSize), '\0');
    filling_.used += kPageSize;
    std::string_view& chunk = filling_.chunks.back();
    chunk = {chunk.data(), chunk.size() + kPageSize};
  }
  bytes.copy(&filling_.room.bytes()[filling_.used - kPageSize + (offset % kPageSize)],
             bytes.size());
  return {};
}

Result<void> Chunker::hand_over() {
  TRY(check_interrupted());
  TRY(await_batch());
  std::swap(filling_, sealing_);
  filling_.used = 0;
  filling_.chunks.clear();
  sealed_ = std::async(std::launch::async, [this] { return chunk_writer_->add(sealing_.chunks); });
  return {};
}

Result<void> Chunker::await_batch() {
  if (!sealed_.valid()) return {};
  const std::vector<std::uint32_t> positions = TRY(sealed_.get());
  positions_.insert(positions_.end(), positions.begin(), positions.end());
  return {};
}

Result<std::vector<Part>> Chunker::finish() {
  TRY(state_);
  TRY(hand_over());
  TRY(await_batch());
  std::size_t next = 0;
  for (Part& part : parts_) {
    for (Window& window : part.windows) window.chunk = positions_.at(next++);
  }
  return std::move(parts_);
}

}  // namespace unclone::store
