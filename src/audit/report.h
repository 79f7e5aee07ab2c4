// The audit's result, for people and for programs.
#pragma once

#include "audit/finding.h"
#include "audit/mode.h"

namespace unclone::audit {

struct Row {
  Probe probe;
  /// One for each mode.
  std::vector<Finding> findings;
};

struct Unmeasured {
  std::string probe;
  std::string reason;
};

struct Report {
  std::string template_name;
  std::string vmm;
  std::size_t clones = 0;
  std::vector<const Mode*> modes;
  std::vector<Row> rows;
  /// The probes whose runtime the template lacks.
  std::vector<std::string> absent;
  /// The template's own processes that no renewal reaches. With families, also theirs.
  std::vector<wire::Uncovered> uncovered;

  /// Instead of `vmm`, if this is the audit of another platform. Only such a one has the rest.
  std::string driver;
  std::vector<Unmeasured> unmeasured;
  /// What the driver could not remove.
  std::vector<std::string> left_behind;

  /// The VMM or the driver, for people.
  std::string platform() const;
  /// The probes that were not measured, with those that have the same reason joined by commas.
  std::vector<Unmeasured> unmeasured_by_reason() const;

  std::vector<std::string> probes_judged(Verdict verdict, std::size_t mode) const;

  /// A sentence for each mode on trial that has a shared row: Unclone's own, and the last.
  std::vector<std::string> failures() const;

  /// Fails, naming each cause, if any probe could not run in any mode.
  Result<void> check_complete() const;
};

/// "50", "17ms" or nothing.
std::string figure_of(const Finding& finding);

std::string to_table(const Report& report);
std::string to_json(const Report& report);

}  // namespace unclone::audit
