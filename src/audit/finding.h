// How the clones' answers to a probe become a verdict.
#pragma once

#include <map>
#include <optional>

#include "audit/probe.h"
#include "base/choice.h"

namespace unclone::audit {

/// One clone's answers, by probe.
using Readings = std::map<std::string, Result<std::string>, std::less<>>;

/// A clock that is off by more milliseconds than this is stale.
inline constexpr std::int64_t kClockTolerance = 100;

/// `kept` is shared because the mode promises so.
enum class Verdict : std::uint8_t { unique, shared, inherent, kept, error };
constexpr std::array<std::string_view, 5> names_of(Verdict /*any*/) {
  return {"unique", "shared", "inherent", "kept", "error"};
}

struct Finding {
  Verdict verdict = Verdict::error;
  /// How many different values the clones gave, or for some probes a measurement instead.
  std::optional<std::size_t> distinct;
  std::optional<std::int64_t> value;
  std::string_view unit;
  /// Why the probe could not run.
  std::string error;
  /// The first few clones' values, cut short.
  std::vector<std::string> samples;
  /// For `window`: at each draw, in how many clones it was one that a sibling made too.
  std::vector<std::size_t> shared_at;
};

/// An error if the probe failed in even one clone, or gave nothing there.
Finding judge(const Probe& probe, std::span<const Readings> clones);

}  // namespace unclone::audit
