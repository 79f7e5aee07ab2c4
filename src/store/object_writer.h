// Writes one object. Nothing reaches the disk before it is encrypted.
#pragma once

#include <memory>

#include "store/format.h"

struct ZSTD_CCtx_s;

namespace unclone::store {

class ObjectWriter {
 public:
  static Result<ObjectWriter> create(const Path& path, std::string_view name,
                                     const Secret& master_key);

  /// Pieces go to the part that was last begun.
  Result<void> begin_part(std::string name, std::uint64_t size);
  Result<void> add(std::uint64_t offset, std::string_view bytes);
  Result<void> finish(std::string description);

 private:
  ObjectWriter(Fd file, Secret key);
  Result<void> flush_chunk();
  Result<Extent> append_sealed(std::string_view context, std::string_view plain);

  Fd file_;
  Secret key_;
  std::unique_ptr<ZSTD_CCtx_s, std::size_t (*)(ZSTD_CCtx_s*)> compressor_;
  std::uint64_t end_ = kHeaderSize;
  Index index_;
  std::vector<Extent> pieces_;
  std::string content_;
  std::string compressed_;
};

}  // namespace unclone::store
