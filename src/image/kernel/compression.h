// The compressions in which Linux's build leaves a kernel and its modules.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace unclone::image {

/// Undoes gzip, bzip2, LZMA, xz, LZO, LZ4 or zstd. Anything else comes back as it is.
/// Refuses to make more than `limit` bytes.
Result<std::string> decompress(std::string_view bytes, std::size_t limit);

}  // namespace unclone::image
