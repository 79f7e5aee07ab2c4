#include "vmm/compatibility.h"

#include <unistd.h>

#include <set>

#include "base/io/file.h"
#include "base/text/text.h"
#include "support/testing.h"

namespace unclone::vmm {
namespace {

constexpr const char* kEpyc = "qemu pc-q35-7.2 devices-2 kvm on AMD EPYC (25/1)";

std::string epyc_with(const Features& features) {
  return make_compatibility(kEpyc, "7.2", features);
}

std::string verdict_on(std::string_view theirs, std::string_view ours) {
  return find_difference(theirs, ours).value_or("it runs");
}

TEST(Compatibility, AHostOfTheSameModelNeedsEveryFeatureAndNamesThoseThatItLacks) {
  const std::string poor = epyc_with({{"7.0.ebx", 0x20}, {"address", 0xff}});
  const std::string rich =
      epyc_with({{"7.0.ebx", 0x10020}, {"7.2.edx", 0x20}, {"address", 0x1ff}, {"msr.c0000100", 8}});
  EXPECT_EQ(verdict_on(poor, rich), "it runs");
  EXPECT_THAT(verdict_on(rich, poor),
              testing::EndsWith("lacks: avx512f, CPUID 7.2.edx bit 5, physical address bit 8, "
                                "MSR 0xc0000103"));
  EXPECT_THAT(verdict_on(epyc_with({{"7.0.ebx", 0xfff}}), poor), testing::EndsWith(" and 3 more"));
}

TEST(Compatibility, AnotherVersionOrModelIsNamed) {
  const char* const kind = "firecracker snapshots-8.0 devices-1 kvm on AMD EPYC (25/1)";
  EXPECT_EQ(verdict_on(make_compatibility(kind, "1.13", {}), make_compatibility(kind, "1.14", {})),
            "it was captured on firecracker 1.13, and this host runs firecracker 1.14");
  EXPECT_EQ(verdict_on(make_compatibility("qemu on Xeon", "7.2", {}), epyc_with({})),
            fmt::format("it was captured on 'qemu on Xeon', and this host runs '{}'", kEpyc));
}

TEST(Compatibility, AKindAloneRunsOnAnyHostOfThatKindAndStaysAsItIs) {
  const std::string ours = epyc_with({{"7.0.ebx", 0x20}});
  EXPECT_EQ(verdict_on(kEpyc, ours), "it runs");
  EXPECT_EQ(after_running_on(kEpyc, ours), kEpyc);
  EXPECT_THAT(verdict_on("qemu pc-q35-7.2 devices-2 tcg", ours), HasSubstr("captured on 'qemu"));
  EXPECT_THAT(verdict_on(ours, kEpyc), HasSubstr("another version"));
  EXPECT_THAT(verdict_on(ours + " 7.0.ecx=?", ours), HasSubstr("another version"));
}

TEST(Compatibility, AGuestThatHasRunOnARicherHostCannotGoBack) {
  const std::string poor = epyc_with({{"7.0.ebx", 0x20}});
  const std::string rich = epyc_with({{"7.0.ebx", 0x10020}});
  EXPECT_THAT(verdict_on(after_running_on(poor, rich), poor), HasSubstr("avx512f"));
  // As for a VM that was adopted after the host had changed.
  EXPECT_EQ(after_running_on(rich, poor), rich);
}

TEST(KvmFeatures, AreThoseOfThisProcessorWithoutNestedVirtualization) {
  if (::access("/dev/kvm", R_OK | W_OK) != 0) GTEST_SKIP() << "/dev/kvm cannot be opened";
  const Features features = must(kvm_features());
  EXPECT_EQ(must(kvm_features()), features);
  std::set<std::string> names;
  for (const auto& [set, flags] : features) {
    for (unsigned bit = 0; bit < 64; ++bit) {
      if (((flags >> bit) & 1) != 0) names.insert(feature_name(set, bit));
    }
  }
  const std::string cpuinfo = must(read_file("/proc/cpuinfo"));
  const std::vector<std::string_view> words = split(cpuinfo, ' ');
  for (const char* flag : {"cx16", "sse4_2", "aes", "avx2", "avx512f", "sha_ni", "gfni"})
    EXPECT_TRUE(!names.contains(flag) || std::ranges::count(words, flag) > 0) << flag;
  // The register is LSTAR, by which every x86-64 system call enters.
  EXPECT_THAT(names, testing::IsSupersetOf({"cx16", "MSR 0xc0000082", "physical address bit 31"}));
  EXPECT_FALSE(names.contains("vmx") || names.contains("CPUID 80000001.0.ecx bit 2"));
  // It is part of a bake's name, and PostgreSQL indexes at most 2,704 bytes.
  EXPECT_LT(epyc_with(features).size(), 2000);
}

}  // namespace
}  // namespace unclone::vmm
