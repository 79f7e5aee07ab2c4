// Base64, as in RFC 4648.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace unclone {

std::string to_base64(std::string_view bytes);
/// White space around the text is ignored.
std::optional<std::string> from_base64(std::string_view text);

}  // namespace unclone
