// Text as Windows saves it. The agent is static, so it has none of iconv's converters.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace unclone {

/// In UTF-8 and without the byte order mark, if `bytes` begin with one; otherwise as they are.
/// Empty if the mark is UTF-16's and the rest is not.
std::optional<std::string> decode_text(std::string_view bytes);

bool is_utf8(std::string_view bytes);

}  // namespace unclone
