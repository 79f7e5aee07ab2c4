// What the host's processor and kernel together offer to a guest on KVM.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "base/result.h"

namespace unclone::vmm {

/// Sets of flags. Their names are stored, with numbers in hex: "7.0.ebx" is a register of a CPUID
/// leaf and subleaf, "msr.c0000080" the 64 model-specific registers from that one, and "address"
/// the bits of a physical address.
using Features = std::map<std::string, std::uint64_t>;

/// Without nested virtualization, which guests are not given.
Result<Features> kvm_features();

/// For people: "avx2", "CPUID 7.2.edx bit 5" or "MSR 0xc0000103".
std::string feature_name(std::string_view set, unsigned bit);

}  // namespace unclone::vmm
