#include "vmm/kvm_features.h"

#include <fcntl.h>
#include <linux/kvm.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <array>

#include "base/io/fd.h"
#include "base/text/text.h"

namespace unclone::vmm {
namespace {

/// A request's number holds the size of its struct, which some versions of linux/kvm.h get wrong in
/// C++.
constexpr unsigned long kGetSupportedCpuid = _IOWR(KVMIO, 0x05, std::uint64_t);
constexpr unsigned long kGetMsrIndexList = _IOWR(KVMIO, 0x02, std::uint32_t);

constexpr std::string_view kMsrSet = "msr.";
constexpr const char* kAddressSet = "address";

struct FlagRegister {
  std::string_view set;
  /// What /proc/cpuinfo calls its bits, from bit 0.
  std::string_view names;
  std::uint32_t ignored = 0;
};

/// The rest of CPUID counts things, or describes caches and the core that happened to answer.
constexpr std::array kFlagRegisters = {
    FlagRegister{"1.0.ecx",
                 "pni pclmulqdq dtes64 monitor ds_cpl vmx smx est tm2 ssse3 cid sdbg fma cx16 xtpr "
                 "pdcm - pcid dca sse4_1 sse4_2 x2apic movbe popcnt tsc_deadline_timer aes xsave - "
                 "avx f16c rdrand hypervisor",
                 1U << 5},  // vmx
    FlagRegister{"1.0.edx", ""},
    FlagRegister{"7.0.ebx",
                 "fsgsbase tsc_adjust sgx bmi1 hle avx2 - smep bmi2 erms invpcid rtm cqm - mpx "
                 "rdt_a avx512f avx512dq rdseed adx smap avx512ifma - clflushopt clwb intel_pt "
                 "avx512pf avx512er avx512cd sha_ni avx512bw avx512vl"},
    FlagRegister{"7.0.ecx",
                 "- avx512vbmi umip pku ospke waitpkg avx512_vbmi2 - gfni vaes vpclmulqdq "
                 "avx512_vnni avx512_bitalg tme avx512_vpopcntdq - la57 - - - - - rdpid"},
    FlagRegister{"7.0.edx",
                 "- - - - fsrm - - - avx512_vp2intersect - md_clear - - - serialize - tsxldtrk - "
                 "pconfig arch_lbr ibt - amx_bf16 avx512_fp16 amx_tile amx_int8 - - flush_l1d "
                 "arch_capabilities"},
    FlagRegister{"7.1.eax", "- - - - avx_vnni avx512_bf16"},
    FlagRegister{"7.1.edx", ""},
    FlagRegister{"7.2.edx", ""},
    // The state that XSAVE holds.
    FlagRegister{"d.0.eax", ""},
    FlagRegister{"d.1.eax", "xsaveopt xsavec xgetbv1 xsaves"},
    FlagRegister{"d.1.ecx", ""},
    // KVM's own, such as its clock.
    FlagRegister{"40000001.0.eax", ""},
    FlagRegister{"80000001.0.ecx", "", 1U << 2},  // svm
    FlagRegister{"80000001.0.edx", ""},
    FlagRegister{"80000007.0.edx", ""},
    FlagRegister{"80000008.0.ebx", ""},
    FlagRegister{"80000021.0.eax", ""},
};

Result<void> add_cpuid(const Fd& kvm, Features& features) {
  constexpr std::uint32_t kMostLeaves = 256;
  struct {
    std::uint32_t count = kMostLeaves;
    std::uint32_t padding = 0;
    std::array<kvm_cpuid_entry2, kMostLeaves> leaves{};
  } answer;
  if (::ioctl(kvm.get(), kGetSupportedCpuid, &answer) != 0)
    return fail_errno("ask KVM for the processor's features");
  for (const kvm_cpuid_entry2& leaf : std::span(answer.leaves).first(answer.count)) {
    if (leaf.function == 0x80000008)
      features[kAddressSet] = (std::uint64_t{1} << (leaf.eax & 63)) - 1;
    for (const auto& [name, value] : {std::pair("eax", leaf.eax), std::pair("ebx", leaf.ebx),
                                      std::pair("ecx", leaf.ecx), std::pair("edx", leaf.edx)}) {
      const std::string set = fmt::format("{:x}.{:x}.{}", leaf.function, leaf.index, name);
      const auto* const known = std::ranges::find(kFlagRegisters, set, &FlagRegister::set);
      if (known != kFlagRegisters.end()) features[set] = value & ~known->ignored;
    }
  }
  return {};
}

/// Those of vmx, of svm and of Hyper-V.
bool is_hidden_from_guests(std::uint32_t msr) {
  return (msr >= 0x480 && msr <= 0x493) || msr == 0xc0000104 || msr == 0xc0010114 ||
         msr == 0xc0010117 || (msr >= 0x40000000 && msr <= 0x400001ff);
}

/// A capture saves them, and a kernel that does not know one cannot put it back.
Result<void> add_msrs(const Fd& kvm, Features& features) {
  constexpr std::uint32_t kMostMsrs = 1024;
  struct {
    std::uint32_t count = kMostMsrs;
    std::array<std::uint32_t, kMostMsrs> msrs{};
  } answer;
  if (::ioctl(kvm.get(), kGetMsrIndexList, &answer) != 0)
    return fail_errno("ask KVM for the processor's registers");
  for (const std::uint32_t msr : std::span(answer.msrs).first(answer.count)) {
    if (!is_hidden_from_guests(msr))
      features[fmt::format("{}{:x}", kMsrSet, msr - (msr % 64))] |= std::uint64_t{1} << (msr % 64);
  }
  return {};
}

}  // namespace

Result<Features> kvm_features() {
  const Fd kvm = TRY(Fd::open("/dev/kvm", O_RDWR));
  Features features;
  TRY(add_cpuid(kvm, features));
  TRY(add_msrs(kvm, features));
  return features;
}

std::string feature_name(std::string_view set, unsigned bit) {
  if (set == kAddressSet) return fmt::format("physical address bit {}", bit);
  if (set.starts_with(kMsrSet)) {
    const auto first = parse_number<std::uint32_t>(set.substr(kMsrSet.size()), 16);
    return fmt::format("MSR {:#x}", first.value_or(0) + bit);
  }
  const auto* const known = std::ranges::find(kFlagRegisters, set, &FlagRegister::set);
  const auto names = split(known == kFlagRegisters.end() ? "" : known->names, ' ');
  if (bit < names.size() && names[bit] != "-") return std::string(names[bit]);
  return fmt::format("CPUID {} bit {}", set, bit);
}

}  // namespace unclone::vmm
