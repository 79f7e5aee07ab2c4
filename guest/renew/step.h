// One thing that a restored guest must not share with its siblings.
//
// A step has two halves. `prepare` runs before the capture, with the workload already frozen, and
// does all that can be done without knowing the new values. The action that it returns runs after
// every restore, while a caller waits, so it should be a system call or two.
#pragma once

#include <functional>
#include <string_view>

#include "base/result.h"
#include "renew/census.h"
#include "wire/lifecycle.h"

namespace unclone::renew {

using wire::Renewal;
using Action = std::function<Result<void>(const Renewal&)>;

struct Step {
  std::string_view name;
  /// Whether a renewal carries what this step needs.
  bool (*wanted)(const Renewal&);
  Result<Action> (*prepare)(const Census&);
};

template <auto Field>
bool carries(const Renewal& renewal) {
  return (renewal.*Field).has_value();
}

extern const Step kKernelGenerator;
extern const Step kWallClock;
extern const Step kMachineId;
extern const Step kBootId;
extern const Step kHostname;
extern const Step kSshHostKeys;
extern const Step kNextPid;
extern const Step kConnections;
extern const Step kAddresses;
extern const Step kFastOpenKey;
extern const Step kProgramGenerators;
extern const Step kVmClock;
extern const Step kGeneration;

}  // namespace unclone::renew
