// What any VMM needs in its cell to run a machine.
#pragma once

#include "base/text/units.h"
#include "jail/needs.h"
#include "vmm/vmm.h"

namespace unclone::vmm {

inline constexpr std::uint64_t kLargestDeviceState = 64 * kMiB;
/// A VMM inherits a served disk as this descriptor.
inline constexpr int kDiskDescriptor = 24;

/// The back end adds its own files, and those of a boot.
Result<jail::Needs> needs_of(const WorkFolder& folder, const Machine& machine,
                             Accelerator accelerator);

}  // namespace unclone::vmm
