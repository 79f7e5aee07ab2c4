#include "audit/probe.h"

#include <algorithm>
#include <array>
#include <set>
#include <unordered_map>

#include "base/text.h"

namespace unclone::audit {
namespace {

using Values = std::span<const std::string>;

Finding must_differ(Values values) {
  const std::size_t distinct = std::set<std::string_view>(values.begin(), values.end()).size();
  return {.verdict = distinct == values.size() ? Verdict::unique : Verdict::shared,
          .distinct = distinct};
}

Finding cannot_change(Values values) {
  Finding finding = must_differ(values);
  if (finding.verdict == Verdict::shared) finding.verdict = Verdict::inherent;
  return finding;
}

/// Each value is a clone's error in milliseconds. The worst counts.
Finding clock_must_be_right(Values values) {
  constexpr std::int64_t kTolerance = 100;
  std::int64_t worst = 0;
  for (const std::string& value : values) {
    const std::optional<std::int64_t> error = parse_number<std::int64_t>(value);
    if (!error) return {.error = "the clock's error is not a number"};
    worst = std::max(worst, *error);
  }
  return {.verdict = worst <= kTolerance ? Verdict::unique : Verdict::shared,
          .value = worst,
          .unit = "ms"};
}

/// Each value is a clone's first draws. Counts those that a sibling drew too, in the worst clone.
Finding no_draw_may_repeat(Values values) {
  std::vector<std::set<std::string_view>> draws;
  std::unordered_map<std::string_view, std::size_t> clones_with;
  for (const std::string_view value : values) {
    std::set<std::string_view>& own = draws.emplace_back();
    for (std::size_t at = 0; at < value.size(); at += kDrawDigits)
      own.insert(value.substr(at, kDrawDigits));
    for (const std::string_view draw : own) ++clones_with[draw];
  }
  std::int64_t worst = 0;
  for (const std::set<std::string_view>& own : draws) {
    worst = std::max(worst,
                     std::ranges::count_if(own, [&](auto draw) { return clones_with[draw] > 1; }));
  }
  return {
      .verdict = worst == 0 ? Verdict::unique : Verdict::shared, .value = worst, .unit = "draws"};
}

constexpr std::array kProbes = {
    Probe{"getrandom", must_differ},
    Probe{"urandom", must_differ},
    Probe{"kernel_uuid", must_differ},
    Probe{"boot_id", must_differ},
    Probe{"machine_id", must_differ},
    Probe{"hostname", must_differ},
    Probe{"ssh_host_key", must_differ},
    Probe{"next_pid", must_differ},
    Probe{"wall_clock", clock_must_be_right},
    Probe{"window", no_draw_may_repeat},
    Probe{"python_random", must_differ},
    Probe{"numpy_random", must_differ},
    Probe{"openssl_rand", must_differ},
    Probe{"node_math_random", must_differ},
    Probe{"node_crypto", must_differ},
    Probe{"tls_ticket_key", must_differ},
    Probe{"aslr", cannot_change},
    Probe{"kaslr", cannot_change},
    Probe{"existing_pids", cannot_change},
    Probe{"monotonic_clock", cannot_change},
};

}  // namespace

std::string_view to_string(Verdict verdict) {
  constexpr std::array<std::string_view, 4> kNames = {"unique", "shared", "inherent", "error"};
  return kNames.at(static_cast<std::size_t>(verdict));
}

std::span<const Probe> all_probes() {
  return kProbes;
}

Finding judge(const Probe& probe, std::span<const Readings> clones) {
  std::vector<std::string> values;
  for (const Readings& readings : clones) {
    const auto found = readings.find(probe.name);
    if (found != readings.end() && !found->second) return {.error = found->second.error().message};
    if (found == readings.end() || found->second->empty()) return {.error = "it gave no value"};
    values.push_back(*found->second);
  }
  return probe.judge(values);
}

}  // namespace unclone::audit
