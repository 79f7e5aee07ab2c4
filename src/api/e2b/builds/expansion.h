// The variables in the arguments of ENV, WORKDIR, USER and COPY.
#pragma once

#include <span>

#include "base/result.h"

namespace unclone::api::builder {

/// Of one expanded text, and of all the variables that a build sets.
inline constexpr std::size_t kLargestExpansion = std::size_t{120} << 10;

/// Replaces $NAME and ${NAME}, and ${NAME:-WORD} and ${NAME:+WORD} with or without the colon.
/// All else stays as it is, so nothing is ever run. An error never shows a value.
Result<std::string> expand(std::string_view text, std::span<const std::string> environment);

}  // namespace unclone::api::builder
