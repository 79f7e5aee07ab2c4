// Whether a variable that a caller gives is a key, such as an API token or a password.
#pragma once

#include <string_view>

#include "base/result.h"

namespace unclone::scan {

/// `entry` is "NAME=value". It is one by any built-in rule, or by its name in any case and style.
/// Unlike a scan this knows that it has a variable before it, so a short value counts too.
Result<bool> is_key(std::string_view entry);

}  // namespace unclone::scan
