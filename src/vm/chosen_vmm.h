// The host's VMM.
#pragma once

#include <mutex>

#include "base/progress.h"
#include "config/settings.h"

namespace unclone::vm {

/// It is chosen when it is first needed, as that can take a download and a boot.
class ChosenVmm {
 public:
  /// With a `given` one, nothing is chosen.
  ChosenVmm(config::Settings settings, Progress progress, std::unique_ptr<vmm::Vmm> given)
      : settings_(std::move(settings)), progress_(std::move(progress)), vmm_(std::move(given)) {}

  /// Says which it is and why, unless the settings left no choice.
  Result<const vmm::Vmm*> get();

 private:
  const config::Settings settings_;
  const Progress progress_;
  std::mutex mutex_;
  std::unique_ptr<vmm::Vmm> vmm_;
};

/// Refuses the settings that `vmm` cannot honour.
Result<void> check_honoured(const config::Settings& settings, const vmm::Vmm& vmm);

}  // namespace unclone::vm
