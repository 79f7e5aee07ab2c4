// Measures Unclone beside its baselines, in one run.
#pragma once

#include "bench/report.h"
#include "sandbox/host.h"

namespace unclone::bench {

struct Options {
  std::string template_name;
  /// Samples of each quick figure. Slow ones, such as boots, get a tenth as many.
  std::size_t rounds = 30;
};

Result<Report> run(sandbox::Host& host, const Options& options);

}  // namespace unclone::bench
