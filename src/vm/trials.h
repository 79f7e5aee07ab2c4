// What only a real guest can show about a host.
//
// Each trial boots the guests' kernel with no disks, and builds that first if it must. Its verdict
// stays in the cache until the VMM, either kernel, the processor or `kvm_trial_time` changes.
#pragma once

#include "base/progress.h"
#include "config/settings.h"

namespace unclone::vm {

/// /dev/kvm can open and still hang a guest, as on some nested hosts.
Result<vmm::Obstacle> find_kvm_obstacle(const vmm::Vmm& vmm, const config::Settings& settings,
                                        const Progress& progress);

/// Restores a guest with a new generation ID, and listens for its kernel to say that it reseeded.
/// A guest that cannot be booted or restored is an error, which is not remembered.
Result<vmm::Obstacle> find_vmgenid_obstacle(const vmm::Vmm& vmm, const config::Settings& settings,
                                            const Progress& progress);

}  // namespace unclone::vm
