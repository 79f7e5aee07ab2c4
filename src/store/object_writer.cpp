#include "store/object_writer.h"

#include <fcntl.h>
#include <zstd.h>

#include "base/wait.h"
#include "wire/codec.h"

namespace unclone::store {

ObjectWriter::ObjectWriter(Fd file, Secret key)
    : file_(std::move(file)),
      key_(std::move(key)),
      compressor_(ZSTD_createCCtx(), ZSTD_freeCCtx),
      compressed_(ZSTD_compressBound(kChunkSize), '\0') {}

Result<ObjectWriter> ObjectWriter::create(const Path& path, std::string_view name,
                                          const Secret& master_key) {
  Fd file = TRY(Fd::open(path, O_WRONLY | O_CREAT | O_EXCL));
  Secret key = Secret::random(kKeySize);
  const std::string nonce = random_bytes(kNonceSize);
  const std::string wrapped = TRY(encrypt(master_key, nonce, name, key.reveal()));
  TRY(file.write_all(std::string(kMagic) + nonce + wrapped));
  return ObjectWriter(std::move(file), std::move(key));
}

Result<void> ObjectWriter::begin_part(std::string name, std::uint64_t size) {
  TRY(flush_chunk());
  index_.parts.push_back({std::move(name), size, {}});
  return {};
}

Result<void> ObjectWriter::add(std::uint64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const std::string_view piece = bytes.substr(0, kChunkSize - content_.size());
    pieces_.push_back({offset, piece.size()});
    content_ += piece;
    offset += piece.size();
    bytes.remove_prefix(piece.size());
    if (content_.size() == kChunkSize) TRY(flush_chunk());
  }
  return {};
}

Result<void> ObjectWriter::finish(std::string description) {
  TRY(flush_chunk());
  index_.description = std::move(description);
  const Extent stored = TRY(append_sealed("index", wire::encode(index_)));
  return file_.write_all(bytes_of(stored.length));
}

Result<void> ObjectWriter::flush_chunk() {
  if (content_.empty()) return {};
  TRY(check_interrupted());
  const std::size_t size =
      ZSTD_compressCCtx(compressor_.get(), compressed_.data(), compressed_.size(), content_.data(),
                        content_.size(), 1);
  if (ZSTD_isError(size) != 0) return fail(Fault::internal, "zstd: {}", ZSTD_getErrorName(size));
  const Extent stored = TRY(append_sealed("chunk", {compressed_.data(), size}));
  index_.parts.back().chunks.push_back({stored, std::exchange(pieces_, {})});
  content_.clear();
  return {};
}

Result<Extent> ObjectWriter::append_sealed(std::string_view context, std::string_view plain) {
  const std::string sealed = TRY(encrypt(key_, nonce_at(end_), context, plain));
  TRY(file_.write_all(sealed));
  return Extent{std::exchange(end_, end_ + sealed.size()), sealed.size()};
}

}  // namespace unclone::store
