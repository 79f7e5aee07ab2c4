// Choosing between KVM and software emulation.
//
// /dev/kvm can open and still hang a guest, as on some nested hosts. So KVM is used only once a
// real kernel has booted on it. The answer is remembered until the host's kernel, its processor or
// the VMM changes.
#pragma once

#include <mutex>

#include "base/progress.h"
#include "sandbox/settings.h"

namespace unclone::sandbox {

/// The host's VMM. It is chosen when it is first needed, as that can take a download and a boot.
class ChosenVmm {
 public:
  ChosenVmm(Settings settings, Progress progress)
      : settings_(std::move(settings)), progress_(std::move(progress)) {}

  /// Says so if it falls back to emulation.
  Result<const vmm::Vmm*> get();

 private:
  const Settings settings_;
  const Progress progress_;
  std::mutex mutex_;
  std::unique_ptr<vmm::Vmm> vmm_;
};

/// Why KVM cannot be used here, or nothing if it can. Builds the guest kernel if it must.
Result<std::optional<std::string>> find_kvm_obstacle(const Settings& settings,
                                                     const Progress& progress);

}  // namespace unclone::sandbox
