// The processes whose generators no renewal reaches, as people are told of them.
#pragma once

#include <span>

#include "catalog/manifest.h"

namespace unclone::snapshots {

/// What an agent reported, cut to size and safe to print.
std::vector<wire::Uncovered> tidy_report(std::vector<wire::Uncovered> reported);

std::string reason_for(const wire::Uncovered& process);
std::string advice_for(const wire::Uncovered& process);

/// Those from which keys or tokens come.
std::vector<wire::Uncovered> cryptographic_among(std::vector<wire::Uncovered> processes);

/// A line for each, after a line break.
std::string describe(std::span<const wire::Uncovered> processes);

/// Refuses a snapshot that has any, if its template says so.
Result<void> check_covered(const catalog::Manifest& manifest);

/// Refuses fresh clones that would share a cryptographic generator, unless its template allows
/// that. `way_on` says how to have them all the same.
Result<void> check_keys_differ(const catalog::Manifest& manifest, std::string_view way_on);

/// One for each process.
std::vector<std::string> warnings_of(std::span<const wire::Uncovered> processes);

}  // namespace unclone::snapshots
