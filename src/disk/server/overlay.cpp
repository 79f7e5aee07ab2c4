#include "disk/server/overlay.h"

#include <algorithm>

#include "delta/block_map.h"

namespace unclone::disk {
namespace {

Extent between(std::uint64_t start, std::uint64_t end) {
  return {start, end - start};
}

}  // namespace

Result<void> Overlay::Pieces::read(std::span<char> buffer) const {
  for (const auto& [extent, file] : list) {
    const std::span<char> room =
        buffer.subspan(extent.offset - list[0].extent.offset, extent.length);
    if (file == nullptr) {
      std::ranges::fill(room, '\0');
    } else if (TRY(file->read_at(extent.offset, room)) != room.size()) {
      return fail(Fault::damaged, "{} is cut short", file->name());
    }
  }
  return {};
}

void Overlay::View::find_beneath(Extent range, std::vector<Piece>& pieces) const {
  const auto ends_before = [&](const Piece& piece) { return piece.extent.end() <= range.offset; };
  std::uint64_t at = range.offset;
  for (auto next = std::ranges::partition_point(table, ends_before);
       at < range.end() && next != table.end() && next->extent.offset < range.end(); ++next) {
    if (at < next->extent.offset) pieces.push_back({between(at, next->extent.offset)});
    const std::uint64_t start = std::max(at, next->extent.offset);
    at = std::min(range.end(), next->extent.end());
    pieces.push_back({between(start, at), next->file});
  }
  if (at < range.end()) pieces.push_back({between(at, range.end())});
}

void Overlay::View::lay_over(Fd file, std::uint64_t size, const Extents& held) {
  const Fd* const highest = deltas.emplace_back(std::make_shared<const Fd>(std::move(file))).get();
  sealed_size = size;
  std::vector<Piece> pieces;
  std::uint64_t at = 0;
  for (const Extent& run : held) {
    find_beneath(between(at, run.offset), pieces);
    // A disk may end within a block, but its file has the whole.
    at = (run.end() + kPageSize - 1) / kPageSize * kPageSize;
    pieces.push_back({between(run.offset, at), highest});
  }
  find_beneath(between(at, UINT64_MAX), pieces);
  std::erase_if(pieces, [](const Piece& piece) { return piece.file == nullptr; });
  pieces.shrink_to_fit();
  table = std::move(pieces);
}

Overlay::Overlay(Fd top, std::uint64_t size, SyncFile sync) : size_(size), sync_(std::move(sync)) {
  show({std::make_shared<Top>(std::move(top), size_, sync_)});
}

std::shared_ptr<const Overlay::View> Overlay::view() const {
  const std::scoped_lock lock(viewing_);
  return view_;
}

void Overlay::show(View next) {
  auto shown = std::make_shared<const View>(std::move(next));
  // The old one goes after the lock, as closing a large file that has no name takes a while.
  const std::scoped_lock lock(viewing_);
  view_.swap(shown);
}

Overlay::Pieces Overlay::find(Extent range) const {
  range.offset = std::min(range.offset, size_);
  range.length = std::min(range.length, size_ - range.offset);
  const std::shared_ptr<const View> now = view();
  Pieces pieces{.owner = now};
  std::uint64_t at = range.offset;
  for (const Extent& run : now->top->held_within(range)) {
    now->find_beneath(between(at, run.offset), pieces.list);
    pieces.list.push_back({run, &now->top->file()});
    at = run.end();
  }
  now->find_beneath(between(at, range.end()), pieces.list);
  return pieces;
}

Result<void> Overlay::write(std::uint64_t offset, std::string_view bytes) {
  if (offset > size_ || bytes.size() > size_ - offset)
    return fail(Fault::invalid, "a write goes past the end of the disk");
  const std::scoped_lock lock(changing_);
  if (written_since_mark_) written_since_mark_->add({offset, bytes.size()});
  while (!bytes.empty()) {
    const std::uint64_t skipped = offset % kPageSize;
    std::size_t length = bytes.size() / kPageSize * kPageSize;
    if (skipped == 0 && length > 0) {
      TRY(write_blocks(offset, bytes.substr(0, length)));
    } else {
      std::array<char, kPageSize> block{};
      TRY(find({offset - skipped, kPageSize}).read(block));
      length = bytes.copy(&block.at(skipped), kPageSize - skipped);
      TRY(write_blocks(offset - skipped, {block.data(), block.size()}));
    }
    offset += length;
    bytes.remove_prefix(length);
  }
  return {};
}

Result<void> Overlay::write_blocks(std::uint64_t offset, std::string_view blocks) {
  std::uint64_t done = offset;
  TRY(for_each_nonzero(offset, blocks, [&](std::uint64_t at, std::string_view data) {
    const Extent zeros = between(std::exchange(done, at + data.size()), at);
    return zero(zeros, false).and_then([&] { return view_->top->write(at, data); });
  }));
  return zero(between(done, offset + blocks.size()), false);
}

Result<void> Overlay::zero(Extent blocks, bool frees) {
  if (blocks.length == 0) return {};
  std::vector<Piece> pieces;
  view_->find_beneath(blocks, pieces);
  Extents beneath;
  for (const auto& [extent, file] : pieces) {
    if (file != nullptr) append_run(beneath, extent);
  }
  return view_->top->zero(blocks, beneath, frees);
}

Result<void> Overlay::put_beneath(std::vector<Fd> deltas) {
  View next;
  for (Fd& file : deltas) {
    const delta::BlockMap map = TRY(delta::BlockMap::read(file));
    if (map.size > size_) return fail(Fault::invalid, "{} is larger than the disk", file.name());
    next.lay_over(std::move(file), map.size, map.held);
  }
  // So that the old files are closed after the lock has gone.
  const std::shared_ptr<const View> old = view();
  const std::scoped_lock lock(changing_);
  next.top = view_->top;
  show(std::move(next));
  return {};
}

Result<bool> Overlay::seal(Fd sealed, Fd next) {
  const std::scoped_lock lock(changing_);
  written_since_mark_.reset();
  const Extents held = view_->top->held_within({0, size_});
  if (held.empty() && view_->sealed_size == size_) return false;
  TRY(view_->top->settle());
  View after = *view_;
  after.lay_over(std::move(sealed), size_, held);
  after.top = std::make_shared<Top>(std::move(next), size_, sync_);
  show(std::move(after));
  return true;
}

Result<void> Overlay::settle() {
  const std::scoped_lock lock(changing_);
  return view_->top->settle();
}

void Overlay::mark() {
  const std::scoped_lock lock(changing_);
  written_since_mark_.emplace();
}

Result<void> Overlay::discard(Extent range) {
  const std::uint64_t offset = std::min(range.offset, size_);
  const std::uint64_t start = (offset + kPageSize - 1) / kPageSize * kPageSize;
  const std::uint64_t end =
      (offset + std::min(range.length, size_ - offset)) / kPageSize * kPageSize;
  const std::scoped_lock lock(changing_);
  if (!written_since_mark_ || start >= end) return {};
  const Extents blocks = {between(start, end)};
  for (const Extent& run : without(blocks, written_since_mark_->within(blocks[0])))
    TRY(zero(run, true));
  return {};
}

}  // namespace unclone::disk
