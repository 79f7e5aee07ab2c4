#include "cli/display/activity.h"

#include <unistd.h>

#include "base/process/repeating.h"
#include "base/text/units.h"
#include "cli/terminal.h"

namespace unclone::cli {

Activity::Activity(std::function<std::string()> describe) {
  if (!screen_at(STDERR_FILENO)) return;
  painter_ = repeat(250ms, [describe = std::move(describe), start = Clock::now()] {
    // A job in the background must not write over the shell's prompt.
    const pid_t foreground = ::tcgetpgrp(STDERR_FILENO);
    if (time_since(start) < 1s || (foreground > 0 && foreground != ::getpgrp())) return;
    show_status(fmt::format("{} ({})", describe(), format_span(time_since(start))));
  });
}

Activity::~Activity() {
  painter_ = {};
  show_status("");
}

}  // namespace unclone::cli
