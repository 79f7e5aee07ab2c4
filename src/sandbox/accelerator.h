// Choosing between KVM and software emulation.
//
// /dev/kvm can open and still hang a guest, as on some nested hosts. So KVM is used only once a
// real kernel has booted on it. The answer is remembered until the host's kernel, its processor or
// the VMM changes.
#pragma once

#include "base/progress.h"
#include "sandbox/settings.h"

namespace unclone::sandbox {

/// Says so if it falls back to emulation.
Result<std::unique_ptr<vmm::Vmm>> choose_vmm(const Settings& settings, const Progress& progress);

/// Why KVM cannot be used here, or nothing if it can. Builds the guest kernel if it must.
Result<std::optional<std::string>> find_kvm_obstacle(const Settings& settings,
                                                     const Progress& progress);

}  // namespace unclone::sandbox
