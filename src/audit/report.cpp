#include "audit/report.h"

#include <nlohmann/json.hpp>

#include "base/table.h"
#include "base/text.h"

namespace unclone::audit {
namespace {

std::string cell(const Finding& finding) {
  std::string figure;
  if (finding.distinct) figure = std::to_string(*finding.distinct);
  if (finding.value) figure = std::to_string(*finding.value);
  if (finding.unit == "ms") {
    const std::int64_t error = finding.value.value_or(0);
    figure = error < 1000 ? fmt::format("{}ms", error) : fmt::format("{}s", error / 1000);
  }
  return fmt::format("{:>5} {}", figure, to_string(finding.verdict));
}

}  // namespace

std::vector<std::string> Report::probes_judged(Verdict verdict) const {
  std::vector<std::string> names;
  for (std::size_t row = 0; row < all_probes().size(); ++row) {
    if (columns.back().findings[row].verdict == verdict) names.emplace_back(all_probes()[row].name);
  }
  return names;
}

Result<void> Report::check_complete() const {
  std::string causes;
  for (std::size_t row = 0; row < all_probes().size(); ++row) {
    for (const Column& column : columns) {
      if (column.findings[row].verdict != Verdict::error) continue;
      causes += fmt::format("\n{} in mode {}: {}", all_probes()[row].name, column.mode,
                            column.findings[row].error);
      break;
    }
  }
  if (causes.empty()) return {};
  return fail(Fault::failed, "some probes could not run:{}", causes);
}

std::string to_table(const Report& report) {
  Table table = {{"probe"}};
  for (const Column& column : report.columns)
    table[0].push_back(fmt::format("{:>12}", column.mode));
  for (std::size_t row = 0; row < all_probes().size(); ++row) {
    table.push_back({std::string(all_probes()[row].name)});
    for (const Column& column : report.columns) table.back().push_back(cell(column.findings[row]));
  }
  return fmt::format(
      "Distinct values among {} clones of {} ({})\n\n{}\n"
      "wall_clock: the worst clone's error. window: draws after the capture that a sibling "
      "shared.\n",
      report.clones, report.template_name, report.vmm, format_table(table));
}

std::string to_json(const Report& report) {
  nlohmann::ordered_json json = {
      {"clones", report.clones}, {"template", report.template_name}, {"vmm", report.vmm}};
  for (const Column& column : report.columns) {
    for (std::size_t row = 0; row < all_probes().size(); ++row) {
      const Finding& finding = column.findings[row];
      auto& entry =
          json["modes"][std::string(column.mode)]["probes"][std::string(all_probes()[row].name)];
      if (finding.distinct) entry["distinct"] = *finding.distinct;
      if (finding.value) entry.update({{"value", *finding.value}, {"unit", finding.unit}});
      entry["verdict"] = to_string(finding.verdict);
      if (!finding.error.empty()) entry["error"] = finding.error;
    }
  }
  return json.dump(2, ' ', false, nlohmann::ordered_json::error_handler_t::replace) + '\n';
}

}  // namespace unclone::audit
