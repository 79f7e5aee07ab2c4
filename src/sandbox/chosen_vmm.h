// The host's VMM.
#pragma once

#include <mutex>

#include "base/progress.h"
#include "sandbox/settings.h"

namespace unclone::sandbox {

/// It is chosen when it is first needed, as that can take a download and a boot.
class ChosenVmm {
 public:
  ChosenVmm(Settings settings, Progress progress)
      : settings_(std::move(settings)), progress_(std::move(progress)) {}

  /// Says which it is and why, unless the settings left no choice.
  Result<const vmm::Vmm*> get();

 private:
  const Settings settings_;
  const Progress progress_;
  std::mutex mutex_;
  std::unique_ptr<vmm::Vmm> vmm_;
};

/// Refuses the settings that `vmm` cannot honour.
Result<void> check_honoured(const Settings& settings, const vmm::Vmm& vmm);

}  // namespace unclone::sandbox
