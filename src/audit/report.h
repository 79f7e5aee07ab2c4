// The audit's result, for people and for programs.
#pragma once

#include "audit/probe.h"

namespace unclone::audit {

struct Column {
  std::string_view mode;
  /// One for each of all_probes().
  std::vector<Finding> findings;
};

struct Report {
  std::string template_name;
  std::string vmm;
  std::size_t clones = 0;
  std::vector<Column> columns;

  /// The probes with this verdict in the last mode, which is the one on trial.
  std::vector<std::string> probes_judged(Verdict verdict) const;
  /// Fails, naming each cause, if any probe could not run in any mode.
  Result<void> check_complete() const;
};

std::string to_table(const Report& report);
std::string to_json(const Report& report);

}  // namespace unclone::audit
