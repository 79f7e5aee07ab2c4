#include "store/chunks/compression.h"

#include <zstd.h>

#include <memory>

namespace unclone::store {

Result<std::string> compress(std::string_view plain) {
  constexpr int kLevel = 1;
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                                  ZSTD_freeCCtx);
  if (!context) return fail(Fault::internal, "zstd is out of memory");
  std::string packed(ZSTD_compressBound(plain.size()), '\0');
  const std::size_t size = ZSTD_compressCCtx(context.get(), packed.data(), packed.size(),
                                             plain.data(), plain.size(), kLevel);
  if (ZSTD_isError(size) != 0) return fail(Fault::internal, "zstd: {}", ZSTD_getErrorName(size));
  packed.resize(size);
  return packed;
}

std::optional<std::string> decompress(std::string_view packed, std::size_t limit) {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                                  ZSTD_freeDCtx);
  // The values for "unknown" and "error" are above every limit.
  const std::size_t size = ZSTD_getFrameContentSize(packed.data(), packed.size());
  if (!context || size > limit) return std::nullopt;
  std::string plain(size, '\0');
  if (ZSTD_decompressDCtx(context.get(), plain.data(), size, packed.data(), packed.size()) !=
      size) {
    return std::nullopt;
  }
  return plain;
}

}  // namespace unclone::store
