#include "vmm/back_ends.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/io/file.h"
#include "support/testing.h"

namespace unclone::vmm {
namespace {

using testing::AllOf;
using testing::StartsWith;

/// The real QEMU, and a Firecracker that only tells its versions. The trials' verdicts are given.
struct Choosing : testing::Test {
  /// `working` is the start of the names of the VMMs on which a kernel boots.
  std::string outcome(Preference preference, std::string_view working, Obstacle no_tap = {}) {
    preference.firecracker = program;
    trials = 0;
    const auto try_kvm = [&](const Vmm& candidate) -> Result<Obstacle> {
      ++trials;
      return candidate.describe().starts_with(working) ? Obstacle() : "it hangs";
    };
    const Result<Choice> choice = choose(preference, {std::move(no_tap), try_kvm});
    return choice ? choice->vmm->describe() + ", as " + choice->reason : complaint(choice);
  }

  const WorkFolder folder = test_folder();
  const Path program = folder / "firecracker";
  int trials = 0;

 protected:
  void SetUp() override {
    if (::geteuid() != 0 || ::access("/dev/kvm", W_OK) != 0)
      GTEST_SKIP() << "no Firecracker is accepted without root and /dev/kvm";
    must(write_file(program, "#!/bin/sh\necho Firecracker v1.16.1; echo v9.0.0\n"));
    ASSERT_EQ(::chmod(program.c_str(), 0755), 0);
  }
};

TEST_F(Choosing, TakesTheFirstThatWorksAndSaysWhy) {
  EXPECT_THAT(outcome({}, ""), StartsWith("Firecracker 1.16.1"));
  EXPECT_EQ(trials, 1);
  EXPECT_THAT(outcome({}, "QEMU"),
              AllOf(StartsWith("QEMU"), HasSubstr("KVM, as Firecracker cannot be used: KVM does "
                                                  "not work with it (it hangs)")));
  EXPECT_THAT(outcome({}, "neither"), HasSubstr("software emulation, as"));
  EXPECT_THAT(outcome({}, "", "no TUN"), AllOf(StartsWith("QEMU"), HasSubstr("(no TUN)")));
}

TEST_F(Choosing, NeverReplacesWhatTheOperatorSet) {
  EXPECT_THAT(outcome({BackEnd::qemu}, ""), HasSubstr("KVM, as vmm is set to qemu"));
  EXPECT_THAT(outcome({{}, Accelerator::tcg}, ""), HasSubstr("emulation, as accel is set to tcg"));
  EXPECT_THAT(outcome({{}, Accelerator::kvm}, "neither"), HasSubstr("KVM, as Firecracker cannot"));
  EXPECT_THAT(outcome({BackEnd::firecracker}, "QEMU"), StartsWith("Firecracker cannot be used"));
  EXPECT_THAT(outcome({BackEnd::firecracker}, "", "no TUN"),
              StartsWith("Firecracker cannot be used: it needs a network that the host routes"));
  EXPECT_THAT(outcome({BackEnd::firecracker, Accelerator::kvm}, "neither"),
              StartsWith("Firecracker 1.16.1"));
  EXPECT_EQ(trials, 0);
}

TEST_F(Choosing, TheSettingsThatAreNamedForASnapshotLeadToItsVmm) {
  const auto compatibility = [&](BackEnd back_end, Accelerator accelerator) {
    return must(choose({back_end, accelerator, program}, {})).vmm->compatibility();
  };
  const std::string fast = compatibility(BackEnd::firecracker, Accelerator::kvm);
  const std::string kvm = compatibility(BackEnd::qemu, Accelerator::kvm);
  const std::string tcg = compatibility(BackEnd::qemu, Accelerator::tcg);
  EXPECT_EQ(settings_to_restore(fast, kvm), R"(vmm = "firecracker" and accel = "kvm")");
  EXPECT_EQ(settings_to_restore(kvm, fast), R"(vmm = "qemu" and accel = "kvm")");
  EXPECT_EQ(settings_to_restore(tcg, kvm), R"(vmm = "qemu" and accel = "tcg")");
  EXPECT_EQ(settings_to_restore(kvm + " on another processor", kvm), std::nullopt);
  EXPECT_EQ(settings_to_restore("xen 4", kvm), std::nullopt);
}

}  // namespace
}  // namespace unclone::vmm
