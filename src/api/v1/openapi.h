// docs/openapi.json, which is built into the program.
#pragma once

#include <string_view>

namespace unclone::embedded {

std::string_view openapi();

}  // namespace unclone::embedded
