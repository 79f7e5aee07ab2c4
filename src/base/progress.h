// Telling a person what a long job is doing.
#pragma once

#include <functional>
#include <string_view>

namespace unclone {

enum class Tell : unsigned char {
  step,     ///< A new stage of the job: worth a line that stays.
  detail,   ///< A sign of life, which the next one may replace.
  warning,  ///< For someone who does not watch the job, too.
};

using Progress = std::function<void(Tell kind, std::string_view text)>;

/// Also hears what this thread tells a daemon's progress, if it is set. The steps of a bake reach
/// its watchers that way, and nothing of what other threads do.
inline Progress& this_threads_progress() {
  thread_local Progress listener;
  return listener;
}

}  // namespace unclone
