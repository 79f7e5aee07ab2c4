#include "audit/report.h"

#include <nlohmann/json.hpp>

#include "base/text/table.h"
#include "base/text/text.h"
#include "snapshots/coverage.h"

namespace unclone::audit {

std::string Report::platform() const {
  return driver.empty() ? vmm : "the platform of the driver " + printable(driver);
}

std::vector<Unmeasured> Report::unmeasured_by_reason() const {
  std::vector<Unmeasured> groups;
  for (const Unmeasured& one : unmeasured) {
    const auto group = std::ranges::find(groups, one.reason, &Unmeasured::reason);
    if (group == groups.end()) {
      groups.push_back(one);
    } else {
      group->probe += ", " + one.probe;
    }
  }
  return groups;
}

std::vector<std::string> Report::probes_judged(Verdict verdict, std::size_t mode) const {
  std::vector<std::string> names;
  for (const Row& row : rows) {
    if (row.findings[mode].verdict == verdict) names.push_back(row.probe.name);
  }
  return names;
}

std::vector<std::string> Report::failures() const {
  std::vector<std::string> sentences;
  for (std::size_t mode = 0; mode < modes.size(); ++mode) {
    const std::vector<std::string> shared = probes_judged(Verdict::shared, mode);
    if (shared.empty() || (modes[mode]->is_control() && mode + 1 < modes.size())) continue;
    sentences.push_back(
        fmt::format("shared in mode {}: {}", modes[mode]->name, join(shared, ", ")));
  }
  return sentences;
}

Result<void> Report::check_complete() const {
  std::string causes;
  for (const Row& row : rows) {
    const auto failed = std::ranges::find(row.findings, Verdict::error, &Finding::verdict);
    if (failed == row.findings.end()) continue;
    causes += fmt::format("\n{} in mode {}: {}", row.probe.name,
                          modes[failed - row.findings.begin()]->name, failed->error);
  }
  if (causes.empty()) return {};
  return fail(Fault::failed, "some probes could not run:{}", causes);
}

std::string figure_of(const Finding& finding) {
  if (finding.distinct) return std::to_string(*finding.distinct);
  if (!finding.value) return "";
  const std::int64_t value = *finding.value;
  if (finding.unit != "ms") return std::to_string(value);
  return value < 1000 ? fmt::format("{}ms", value) : fmt::format("{}s", value / 1000);
}

std::string to_table(const Report& report) {
  Table table = {{"probe"}};
  for (const Mode* const mode : report.modes) table[0].push_back(fmt::format("{:>12}", mode->name));
  for (const Row& row : report.rows) {
    table.push_back({row.probe.name});
    for (const Finding& finding : row.findings) {
      table.back().push_back(fmt::format("{:>5} {}", figure_of(finding), name_of(finding.verdict)));
    }
  }
  constexpr std::string_view kLegend =
      "wall_clock: the worst clone's error. window: draws after the capture that a sibling shared.";
  constexpr std::string_view kDriversLegend =
      "Clones were asked once they ran commands; what they shared until then does not show.";
  std::string text = fmt::format(
      "Distinct values among {} clones of {} ({})\n\n{}\n{}\n", report.clones, report.template_name,
      report.platform(), format_table(table), report.driver.empty() ? kLegend : kDriversLegend);
  if (!report.unmeasured.empty()) text += "Not measured:\n";
  for (const Unmeasured& group : report.unmeasured_by_reason()) {
    text += fmt::format("  {}: {}\n", group.probe, group.reason);
  }
  if (!report.absent.empty()) {
    text += fmt::format("Skipped, as the template lacks their runtime: {}.\n",
                        join(report.absent, ", "));
  }
  if (!report.uncovered.empty()) {
    text += fmt::format("Not covered in the template:{}\n", snapshots::describe(report.uncovered));
  }
  return text;
}

std::string to_json(const Report& report) {
  nlohmann::ordered_json json = {{"clones", report.clones}, {"template", report.template_name}};
  if (report.driver.empty()) {
    json["vmm"] = report.vmm;
    json["skipped"] = report.absent;
  } else {
    json["driver"] = report.driver;
    for (const Unmeasured& one : report.unmeasured) json["not_measured"][one.probe] = one.reason;
    json["left_behind"] = report.left_behind;
  }
  for (std::size_t mode = 0; mode < report.modes.size(); ++mode) {
    for (const Row& row : report.rows) {
      const Finding& finding = row.findings[mode];
      auto& entry = json["modes"][std::string(report.modes[mode]->name)]["probes"][row.probe.name];
      if (finding.distinct) entry["distinct"] = *finding.distinct;
      if (finding.value) entry.update({{"value", *finding.value}, {"unit", finding.unit}});
      entry["verdict"] = name_of(finding.verdict);
      if (!finding.error.empty()) entry["error"] = finding.error;
    }
  }
  return json.dump(2, ' ', false, nlohmann::ordered_json::error_handler_t::replace) + '\n';
}

}  // namespace unclone::audit
