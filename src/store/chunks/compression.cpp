#include "store/chunks/compression.h"

#include <zstd.h>

#include <array>
#include <memory>

#include "base/text/units.h"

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

bool looks_random(std::string_view pages) {
  constexpr std::size_t kFewestPages = 8;
  constexpr std::size_t kSample = 32;
  if (pages.size() < kFewestPages * kPageSize) return false;
  // The samples lie at the same places in each page, so pages that repeat show too.
  std::array<std::size_t, 256> counts{};
  const std::size_t bytes = pages.size() / kPageSize * 2 * kSample;
  for (; pages.size() >= kPageSize; pages.remove_prefix(kPageSize)) {
    for (const std::size_t at : {kPageSize / 4, kPageSize - kSample}) {
      for (const char byte : pages.substr(at, kSample)) ++counts[static_cast<unsigned char>(byte)];
    }
  }
  std::size_t squares = 0;
  for (const std::size_t count : counts) squares += count * count;
  // Pearson's chi-squared, which for random bytes is 255, give or take 23.
  return (squares * counts.size() / bytes) - bytes < 330;
}

/// See RFC 8878: one segment, its size in four bytes, and one raw block that is the last.
std::string raw_frame_header(std::size_t size) {
  std::string header = "\x28\xb5\x2f\xfd\xa0";
  for (const unsigned shift : {0U, 8U, 16U, 24U}) header += static_cast<char>(size >> shift);
  for (const unsigned shift : {0U, 8U, 16U})
    header += static_cast<char>((size << 3U | 1U) >> shift);
  return header;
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
