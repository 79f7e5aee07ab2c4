// Results go to standard output, and progress and errors to standard error.
#pragma once

#include <optional>
#include <string_view>

#include "api/json.h"
#include "base/progress.h"
#include "base/result.h"

namespace unclone::cli {

struct Screen {
  std::size_t columns = 80;
  std::size_t rows = 24;
};

/// Empty if that is no terminal, or one that cannot redraw a line.
std::optional<Screen> screen_at(int descriptor);

/// Writes all of `bytes` to one of this process's own descriptors.
Result<void> write_to(int descriptor, std::string_view bytes);
/// Clears the progress line first.
Result<void> print(std::string_view text);
void complain(std::string_view message);

/// On a terminal details replace each other on one line. Elsewhere one is shown every few seconds.
void show_progress(Tell kind, std::string_view text);
/// Only on a terminal: a line that the next one replaces. Empty text clears it.
void show_status(std::string_view text);
/// From now on, each detail is on a line of its own.
void show_every_detail();
/// The same for a line of a build's or a bake's log from the daemon.
Result<void> show_log_line(const api::Json& line);
/// Returns the daemon's answer as it is.
api::Json show_warnings(api::Json answer);

}  // namespace unclone::cli
