// The guest kernel's command line, apart from what a back end adds.
#pragma once

#include <string>

#include "vmm/vmm.h"

namespace unclone::vmm {

std::string kernel_arguments(Accelerator accelerator);

}  // namespace unclone::vmm
