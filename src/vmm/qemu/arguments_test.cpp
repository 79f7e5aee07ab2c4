#include "vmm/qemu/arguments.h"

#include <algorithm>

#include <gtest/gtest.h>

namespace unclone::vmm::qemu {
namespace {

TEST(QemuArguments, EmulatedCpusTakeTurnsOnlyWhereThreadsAreUnsafe) {
  const auto engine = [](Release release, Accelerator accelerator, std::uint32_t cpus) {
    Machine machine;
    machine.size.cpus = cpus;
    const std::vector<std::string> list = machine_arguments(release, accelerator, machine, "id");
    return *std::next(std::ranges::find(list, "-accel"));
  };
  EXPECT_EQ(engine({8, 0}, Accelerator::tcg, 2), "tcg,tb-size=128,thread=single");
  EXPECT_EQ(engine({8, 1}, Accelerator::tcg, 2), "tcg,tb-size=128");
  EXPECT_EQ(engine({7, 2}, Accelerator::tcg, 1), "tcg,tb-size=128");
  EXPECT_EQ(engine({7, 2}, Accelerator::kvm, 2), "kvm");
}

TEST(QemuArguments, OnKvmOnlyAGuestThatBootedWithNestedVirtualizationHasIt) {
  const auto processor = [](const Machine& machine) {
    const std::vector<std::string> list =
        machine_arguments({7, 2}, Accelerator::kvm, machine, "id");
    return *std::next(std::ranges::find(list, "-cpu"));
  };
  EXPECT_EQ(processor({}), "host,vmx=off,svm=off");
  EXPECT_EQ(processor({.nesting = true}), "host");
}

}  // namespace
}  // namespace unclone::vmm::qemu
