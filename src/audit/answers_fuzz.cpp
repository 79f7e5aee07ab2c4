// What probes print, in a guest or behind a driver, on its way into every form of the report.
#include <algorithm>

#include <nlohmann/json.hpp>

#include "audit/foreign_panel.h"
#include "audit/html.h"
#include "audit/probe_program.h"
#include "base/text/text.h"

namespace unclone::audit {
namespace {

/// Each line is one clone's answer, and the last clone repeats the first.
Row judge_lines(std::string_view name, std::span<const std::string_view> lines) {
  const Probe& probe = *std::ranges::find(built_in_probes(), name, &Probe::name);
  std::vector<Readings> clones;
  for (const std::string_view line : lines) {
    clones.push_back(parse_readings(fmt::format("{}={}", name, line)));
  }
  clones.push_back(parse_readings(fmt::format("{}={}", name, lines.front())));
  const Finding finding = judge(probe, clones);
  if (finding.verdict == Verdict::unique && probe.nature != Nature::clock) std::abort();
  return {probe, {finding}};
}

void check_forms(const Report& report) {
  const std::string page = to_html(report);
  if (page.find("<!", 1) != std::string::npos || page.find("<?") != std::string::npos) std::abort();
  if (!nlohmann::json::accept(to_json(report))) std::abort();
  std::string for_terminal = to_table(report);
  if (const Result<void> complete = report.check_complete(); !complete) {
    for_terminal += complete.error().message;
  }
  if (for_terminal.find('\033') != std::string::npos) std::abort();
}

void try_answers(const std::string& text) {
  const std::vector<std::string_view> lines = split(text, '\n');
  if (lines.empty()) return;
  Report report{.clones = lines.size() + 1, .modes = {*find_mode("unclone")}, .driver = "fuzz"};
  for (const char* const name : {"boot_id", "aslr", "wall_clock", "window"}) {
    report.rows.push_back(judge_lines(name, lines));
  }
  for (const auto& [name, reading] : parse_answers("java=" + text)) {
    if (!reading) report.unmeasured.push_back({name, reading.error().message});
  }
  check_forms(report);
}

}  // namespace
}  // namespace unclone::audit

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  unclone::audit::try_answers({data, size});
  return 0;
}
