// zstd, with one context for each thread.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"

namespace unclone::store {

Result<std::string> compress(std::string_view plain);
/// Empty if `packed` is malformed or holds more than `limit` bytes.
std::optional<std::string> decompress(std::string_view packed, std::size_t limit);

}  // namespace unclone::store
