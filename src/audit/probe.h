// What the audit looks at, and how the clones' answers become a verdict.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/result.h"

namespace unclone::audit {

/// One clone's answers, by probe.
using Readings = std::map<std::string, Result<std::string>, std::less<>>;

enum class Verdict : std::uint8_t { unique, shared, inherent, error };
std::string_view to_string(Verdict verdict);

struct Finding {
  Verdict verdict = Verdict::error;
  /// How many different values the clones gave, or for some probes a measurement instead.
  std::optional<std::size_t> distinct;
  std::optional<std::int64_t> value;
  std::string_view unit;
  /// Why the probe could not run.
  std::string error;
};

struct Probe {
  std::string_view name;
  Finding (*judge)(std::span<const std::string> values);
};

/// In the order of the report.
std::span<const Probe> all_probes();

/// An error if the probe failed in even one clone, or gave nothing there.
Finding judge(const Probe& probe, std::span<const Readings> clones);

/// The hex digits of one draw of the probe `window`.
inline constexpr std::size_t kDrawDigits = 16;

}  // namespace unclone::audit
