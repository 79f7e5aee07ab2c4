// Telling a person what a long job is doing.
#pragma once

#include <functional>
#include <string_view>

namespace unclone {

enum class Tell : unsigned char {
  step,    ///< A new stage of the job: worth a line that stays.
  detail,  ///< A sign of life, which the next one may replace.
};

using Progress = std::function<void(Tell kind, std::string_view text)>;

}  // namespace unclone
