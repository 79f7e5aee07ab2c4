// The host's processor, which a guest on KVM sees as its own.
#pragma once

#include <string>

namespace unclone::vmm {

/// Its name, with its family and model: "AMD EPYC (23/49)".
std::string host_processor();

}  // namespace unclone::vmm
