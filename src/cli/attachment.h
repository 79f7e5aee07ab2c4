// Joining our own streams to a process in a sandbox.
#pragma once

#include "cli/client.h"

namespace unclone::cli {

struct Attachment {
  std::string sandbox;
  /// The call whose response is the process's output.
  ApiCall output;
  bool pass_input = false;
  /// Our terminal goes raw, and its size is passed on.
  bool terminal = false;
  /// A signal that stops us is sent to the process too.
  bool pass_signals = false;
};

/// Returns the process's exit status, or 124 if it ran out of time.
Result<int> attach(const Client& client, const Attachment& attachment);

/// The rows and columns of our terminal, or nothing.
Json terminal_size();

}  // namespace unclone::cli
