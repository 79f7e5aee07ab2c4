#include "renew/plan.h"

#include <array>

#include "renew/snakeoil.h"

namespace unclone::renew {
namespace {

// The generator comes first, as later steps may make the kernel draw from it. The generation comes
// last: a program that sees it change may rely on all the others.
constexpr std::array kSteps = {
    &kKernelGenerator,   &kWallClock, &kMachineId,   &kBootId,    &kHostname,
    &kSshHostKeys,       &kNextPid,   &kConnections, &kAddresses, &kFastOpenKey,
    &kProgramGenerators, &kVmClock,   &kGeneration,
};

}  // namespace

Plan Plan::prepare(const Census& census) {
  Plan plan;
  for (const Step* step : kSteps) plan.actions_.emplace_back(step, step->prepare(census));
  plan.has_snakeoil_ = has_snakeoil();
  return plan;
}

Result<wire::Renewed> Plan::run(const Renewal& renewal) const {
  wire::Renewed renewed;
  renewed.steps.reserve(actions_.size());
  for (const auto& [step, action] : actions_) {
    if (!step->wanted(renewal)) continue;
    const Result<void> done = action.and_then([&](const Action& act) { return act(renewal); });
    if (done) renewed.steps.emplace_back(step->name);
    // Just booted on its own disk, it shares nothing, and no file there may lock its user out.
    if (!renewal.identity || !renewal.identity->owns_disk) TRY(about(step->name, done));
  }
  renewed.wants_certificate = has_snakeoil_ && renewal.identity && !renewal.identity->owns_disk;
  return renewed;
}

}  // namespace unclone::renew
