#include "store/chunks/chunker.h"

#include <algorithm>

#include "base/io/wait.h"

namespace unclone::store {
namespace {

/// Each batch costs a thread and some wake-ups. But most objects are small, and fresh memory is
/// slow to touch.
std::size_t size_of_batch(std::size_t number) {
  return number < 4 ? kMiB : 4 * kMiB;
}

}  // namespace

Result<void> Chunker::begin_part(std::string name, std::uint64_t size) {
  close_window();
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
  if (windows.empty() || windows.back().number != offset / kWindowSize)
    TRY(open_window(offset / kWindowSize));
  const auto page = static_cast<std::uint16_t>(1U << (offset % kWindowSize / kPageSize));
  if ((windows.back().pages & page) == 0) {
    windows.back().pages |= page;
    if (bytes.size() < kPageSize)
      std::ranges::fill(filling_.room.bytes().subspan(filling_.used, kPageSize), '\0');
    filling_.used += kPageSize;
    std::string_view& chunk = filling_.chunks.back().pages;
    chunk = {chunk.data(), chunk.size() + kPageSize};
  }
  bytes.copy(&filling_.room.bytes()[filling_.used - kPageSize + (offset % kPageSize)],
             bytes.size());
  return {};
}

Result<void> Chunker::open_window(std::uint64_t number) {
  static const std::size_t most_under_way = chunk_threads() + 1;
  close_window();
  if (filling_.used + kWindowSize > size_of_batch(batches_)) {
    TRY(check_interrupted());
    hand_over(std::launch::async);
    if (under_way_.size() > most_under_way) filling_ = TRY(await_oldest());
  }
  if (filling_.room.bytes().size() < size_of_batch(batches_))
    filling_.room = TRY(Pages::allocate({{0, size_of_batch(batches_)}}));
  parts_.back().windows.push_back({number});
  filling_.chunks.push_back({{filling_.room.bytes().data() + filling_.used, 0}});
  window_is_open_ = true;
  return {};
}

void Chunker::close_window() {
  if (!std::exchange(window_is_open_, false)) return;
  filling_.chunks.back().identity = known_->find(parts_.back().name, parts_.back().windows.back());
}

void Chunker::hand_over(std::launch how) {
  Batch& batch = under_way_.emplace_back(std::exchange(filling_, {}));
  batch.positions =
      std::async(how, &ChunkWriter::add, chunk_writer_, batches_++, std::span(batch.chunks));
}

Result<Chunker::Batch> Chunker::await_oldest() {
  Batch batch = std::move(under_way_.front());
  under_way_.pop_front();
  const std::vector<std::uint32_t> positions = TRY(batch.positions.get());
  positions_.insert(positions_.end(), positions.begin(), positions.end());
  return Batch{std::move(batch.room)};
}

Result<std::vector<Part>> Chunker::finish() {
  TRY(state_);
  close_window();
  hand_over(std::launch::deferred);
  while (!under_way_.empty()) TRY(await_oldest());
  std::size_t next = 0;
  for (Part& part : parts_) {
    for (Window& window : part.windows) window.chunk = positions_.at(next++);
  }
  return std::move(parts_);
}

}  // namespace unclone::store
