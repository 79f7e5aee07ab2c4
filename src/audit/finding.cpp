#include "audit/finding.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "base/text/text.h"

namespace unclone::audit {
namespace {

using Values = std::span<const std::string>;

Finding must_differ(Values values, Verdict otherwise) {
  constexpr std::size_t kSamples = 3;
  const std::size_t distinct = std::set<std::string_view>(values.begin(), values.end()).size();
  Finding finding{distinct == values.size() ? Verdict::unique : otherwise, distinct};
  for (const std::string& value : values.first(std::min(values.size(), kSamples))) {
    finding.samples.push_back(printable(value.substr(0, 20)));
  }
  return finding;
}

/// The worst counts.
Finding clock_must_be_right(Values values) {
  std::int64_t worst = 0;
  for (const std::string& value : values) {
    const std::optional<std::int64_t> error = parse_number<std::int64_t>(value);
    if (!error) return {.error = "the clock's error is not a number"};
    worst = std::max(worst, *error);
  }
  return {.verdict = worst <= kClockTolerance ? Verdict::unique : Verdict::shared,
          .value = worst,
          .unit = "ms"};
}

std::vector<std::string_view> draws_in(std::string_view value) {
  std::vector<std::string_view> draws;
  for (std::size_t at = 0; at < value.size(); at += kDrawDigits) {
    draws.push_back(value.substr(at, kDrawDigits));
  }
  return draws;
}

/// Counts the draws that a sibling made too, in the worst clone.
Finding no_draw_may_repeat(Values values) {
  std::unordered_map<std::string_view, std::size_t> clones_with;
  for (const std::string_view value : values) {
    const std::vector<std::string_view> draws = draws_in(value);
    for (const std::string_view draw : std::set(draws.begin(), draws.end())) ++clones_with[draw];
  }
  Finding finding{.value = 0, .unit = "draws"};
  for (const std::string_view value : values) {
    const std::vector<std::string_view> draws = draws_in(value);
    finding.shared_at.resize(std::max(finding.shared_at.size(), draws.size()));
    std::int64_t shared = 0;
    for (std::size_t at = 0; at < draws.size(); ++at) {
      if (clones_with[draws[at]] == 1) continue;
      ++finding.shared_at[at];
      ++shared;
    }
    finding.value = std::max(*finding.value, shared);
  }
  finding.verdict = finding.value == 0 ? Verdict::unique : Verdict::shared;
  return finding;
}

}  // namespace

Finding judge(const Probe& probe, std::span<const Readings> clones) {
  std::vector<std::string> values;
  for (const Readings& readings : clones) {
    const auto found = readings.find(probe.name);
    if (found != readings.end() && !found->second) return {.error = found->second.error().message};
    if (found == readings.end() || found->second->empty()) return {.error = "it gave no value"};
    values.push_back(*found->second);
  }
  if (probe.nature == Nature::clock) return clock_must_be_right(values);
  if (probe.nature == Nature::window) return no_draw_may_repeat(values);
  return must_differ(values,
                     probe.nature == Nature::inherent ? Verdict::inherent : Verdict::shared);
}

}  // namespace unclone::audit
