// Restores one snapshot many times in each mode, and compares the clones.
#pragma once

#include <stop_token>

#include "audit/driver.h"
#include "audit/mode.h"
#include "audit/report.h"
#include "snapshots/repository.h"
#include "vm/factory.h"

namespace unclone::audit {

struct Options {
  std::string template_name;
  std::size_t clones = 50;
  std::vector<const Mode*> modes;
  std::vector<Probe> users_probes;
  /// Probed besides what every audit probes.
  std::span<const image::Family> families;
  std::stop_token stop;
};

Result<Report> run(snapshots::Repository& repository, vm::Factory& vms, const Options& options);

/// Audits the platform behind a driver. It reads neither `options.modes` nor `options.families`.
Result<Report> run(Driver& driver, const Options& options, const Progress& progress);

std::size_t clones_at_a_time();

}  // namespace unclone::audit
