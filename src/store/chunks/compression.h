// zstd, with one context for each thread.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"

namespace unclone::store {

Result<std::string> compress(std::string_view plain);
/// Whether samples of each page show that `compress` would gain nothing. It takes a tenth of the
/// time that zstd needs to find that out.
bool looks_random(std::string_view pages);
/// Makes a frame of the `size` bytes that follow it, as they are. They are at most 128 KiB.
std::string raw_frame_header(std::size_t size);
/// Empty if `packed` is malformed or holds more than `limit` bytes.
std::optional<std::string> decompress(std::string_view packed, std::size_t limit);

}  // namespace unclone::store
