// Runs a comparison or a search in a process of its own, as a guest's file system may take over its
// parser.
//
// That process has a cell and no file. It asks this one for the bytes of the disks, so it can
// change none of them. What it answers is bounded and distrusted.
#pragma once

#include "base/deadline.h"
#include "delta/stack.h"
#include "diff/changes.h"
#include "diff/locate.h"
#include "jail/settings.h"

namespace unclone::diff {

/// The only argument with which this program is that process.
inline constexpr const char* kCompareCommand = "compare-disks";
inline constexpr std::chrono::minutes kLongestComparison = 5min;

/// A guest's files at one instant.
struct Files {
  /// Without a delta, the layers count as they were built.
  delta::Stack disk;
  /// Lowest first.
  std::vector<Path> layers;
};

Result<Changes> compare_in_cell(const Files& before, const Files& after, const Scope& scope,
                                const jail::Settings& confinement);

/// One for each spot, whose medium is a layer's position, or the number of layers for the disk.
Result<std::vector<Location>> locate_in_cell(const Files& files, std::vector<Spot> spots,
                                             const jail::Settings& confinement);

/// What the process does.
Result<void> serve_comparison();

}  // namespace unclone::diff
