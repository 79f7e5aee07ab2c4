// PyTorch's generators for the CPU. Each is a Mersenne Twister in an at::CPUGeneratorImpl.
#pragma once

#include "python/object.h"

namespace unclone::runtimes {

/// `module` is torch. Keeps a generator registered while its state comes from the system's
/// entropy, as the default one's does at first. This replaces the virtual functions that seed, by
/// which both Python and C++ go. Those that draw stay as they are.
bool hook_torch(const Object& module);

}  // namespace unclone::runtimes
