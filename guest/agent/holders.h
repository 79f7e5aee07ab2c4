// Which processes, or files in memory, have the frames in which the host has found a secret.
#pragma once

#include <sys/types.h>

#include <set>

#include "wire/secrets.h"

namespace unclone::agent {

/// The workload runs, so the answer is only a hint. The agent is named if it has one of the frames.
class HolderSearch {
 public:
  /// Reads all page tables only for a frame that is mapped where it was not the last time.
  Result<wire::Holders> answer(const wire::FindHolders& request,
                               const std::set<pid_t>& restartable);

 private:
  /// Each is a process and the number of one of its pages.
  std::set<std::pair<pid_t, std::uint64_t>> sightings_;
};

}  // namespace unclone::agent
