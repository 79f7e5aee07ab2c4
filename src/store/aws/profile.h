// A section of AWS's shared files, ~/.aws/config and ~/.aws/credentials.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/result.h"
#include "base/secret.h"

namespace unclone::store::aws {

/// By names in lower case. Empty values, and the indented settings of one service, are left out.
using Profile = std::map<std::string, Secret>;

/// `section` is such as "default" or "profile work". Empty if the text has none of that name.
Result<std::optional<Profile>> parse_profile(std::string_view bytes, std::string_view section);
/// A missing file has no sections.
Result<std::optional<Profile>> read_profile(const Path& file, std::string_view section);

}  // namespace unclone::store::aws
