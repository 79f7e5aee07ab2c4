// One run of a driver, which is not trusted to end, or to stop writing.
#pragma once

#include <string>
#include <vector>

#include "base/deadline.h"
#include "base/result.h"

namespace unclone::audit {

struct DriverCall {
  std::vector<std::string> arguments;
  std::string_view input;
  Milliseconds timeout{};
  /// After a stop signal it gets half a minute more, since clean-up depends on its answer.
  bool outlasts_stop = false;
};

struct DriverReply {
  /// What it printed, even if it then failed.
  std::string output;
  /// A failure quotes the end of its standard error.
  Result<void> outcome;
  /// It was killed, so nobody knows how far it had got.
  bool was_cut_short = false;
};

DriverReply call_driver(const DriverCall& call);

}  // namespace unclone::audit
