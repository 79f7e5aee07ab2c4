#include "store/chunks/pack_writer.h"

#include <sys/mman.h>

namespace unclone::store {

PackWriter::~PackWriter() {
  uploads_.clear();
  if (unfilled_) packs_.pop_back();
  for (const Pack& pack : packs_) {
    // Each try at a back end that is down is slow. A collection takes what is left.
    if (!back_end_->remove(kPacks + pack.name)) break;
  }
}

Result<PackWriter::Room> PackWriter::reserve(std::size_t size) {
  if (unfilled_ && packs_.back().size + size > kPackSize) close_pack();
  if (!unfilled_) TRY(open_pack());
  const Extent stored{packs_.back().size, size};
  packs_.back().size = stored.end();
  return Room{packs_.size() - 1, stored, buffer_.bytes().subspan(stored.offset, size), unfilled_};
}

Result<void> PackWriter::open_pack() {
  constexpr std::size_t kUploadsAtOnce = 4;
  // Fresh memory is slow to touch, so a buffer is used again where one is free.
  if (uploads_.size() == kUploadsAtOnce ||
      (!uploads_.empty() && uploads_.front().wait_for(0s) == std::future_status::ready)) {
    buffer_ = TRY(await_oldest());
  } else {
    buffer_ = TRY(Pages::allocate({{0, kPackSize}}));
    // Most objects need a small part of it.
    if (!is_bulk_) ::madvise(buffer_.bytes().data(), kPackSize, MADV_NOHUGEPAGE);
  }
  packs_.push_back({fmt::format("{}/{}", batch_, packs_.size())});
  const auto promise = std::make_shared<std::promise<void>>();
  filled_ = promise->get_future();
  unfilled_ = std::shared_ptr<void>(this, [promise](void* /*writer*/) { promise->set_value(); });
  return {};
}

void PackWriter::close_pack() {
  unfilled_.reset();
  auto upload = [this, pack = packs_.back(), filled = std::move(filled_),
                 buffer = std::move(buffer_)]() mutable -> Result<Pages> {
    filled.wait();
    const std::string path = kPacks + pack.name;
    const std::string_view bytes(buffer.bytes().data(), pack.size);
    TRY(is_bulk_ ? back_end_->write_bulk(path, bytes) : back_end_->write(path, bytes));
    return std::move(buffer);
  };
  uploads_.push_back(std::async(std::launch::async, std::move(upload)));
}

Result<Pages> PackWriter::await_oldest() {
  Result<Pages> buffer = uploads_.front().get();
  uploads_.pop_front();
  return buffer;
}

Result<void> PackWriter::finish() {
  if (unfilled_) close_pack();
  while (!uploads_.empty()) TRY(await_oldest());
  return {};
}

}  // namespace unclone::store
