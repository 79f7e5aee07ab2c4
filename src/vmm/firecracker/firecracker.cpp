#include "vmm/firecracker/firecracker.h"

#include <fcntl.h>
#include <linux/kvm.h>
#include <sys/ioctl.h>

#include "base/io/file.h"
#include "base/process/tool.h"
#include "base/random.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "jail/means.h"
#include "vmm/compatibility.h"
#include "vmm/firecracker/firecracker_vm.h"
#include "vmm/kernel_relocation.h"
#include "vmm/processor.h"

namespace unclone::vmm::firecracker {
namespace {

/// Whether KVM says at a capture what the real time is. It does from Linux 5.16, and only while the
/// host's own clock is the TSC.
bool kvm_tells_real_time() {
  const Result<Fd> kvm = Fd::open("/dev/kvm", O_RDWR);
  const int flags = kvm ? ::ioctl(kvm->get(), KVM_CHECK_EXTENSION, KVM_CAP_ADJUST_CLOCK) : 0;
  const std::string source =
      read_file("/sys/devices/system/clocksource/clocksource0/current_clocksource").value_or("");
  return flags > 0 && (flags & KVM_CLOCK_REALTIME) != 0 && source.find("tsc") != std::string::npos;
}

class Firecracker final : public Vmm {
 public:
  Firecracker(Installation installation, std::string compatibility)
      : installation_(std::move(installation)), compatibility_(std::move(compatibility)) {}

  std::string describe() const override {
    return fmt::format("Firecracker {}.{}.{}, KVM", version().major, version().minor,
                       version().patch);
  }

  Abilities abilities() const override {
    return {.vmgenid = version() >= kWithVmgenid,
            .free_page_reporting = version() >= kWithFreePageReporting,
            .advance_clocks = version() >= kWithClockChoice && kvm_tells_real_time(),
            .relocates_elf_kernel = true};
  }

  std::string compatibility() const override { return compatibility_; }

  std::uint64_t physical_address(Size /*size*/, std::uint64_t offset) const override {
    const std::uint64_t hole = version() >= kWithPci ? kGiB : 768 * kMiB;
    return offset < (4 * kGiB) - hole ? offset : offset + hole;
  }

  Result<std::unique_ptr<Vm>> boot(const WorkFolder& folder, const Machine& machine,
                                   const Boot& boot) const override {
    std::string elf = TRY(read_file(boot.elf_kernel, kGiB));
    if (!TRY(about("the guest kernel", has_relocations(elf))))
      return FirecrackerVm::boot(installation_, folder, machine, boot);
    Boot moved = boot;
    moved.elf_kernel = folder / "relocated-kernel";
    TRY(write_file(moved.elf_kernel, TRY(relocate_kernel(std::move(elf), random_number()))));
    Result<std::unique_ptr<Vm>> vm = FirecrackerVm::boot(installation_, folder, machine, moved);
    // It tells the layout. Removed, it would live on in the cell's mount.
    TRY(write_file(moved.elf_kernel, ""));
    return vm;
  }

  Result<std::unique_ptr<Vm>> restore(const WorkFolder& folder, const Machine& machine,
                                      const Restore& restore) const override {
    std::unique_ptr<Vm> vm = TRY(start_ahead(folder, machine, restore.image));
    TRY(vm->load(machine, restore));
    return vm;
  }

  Result<std::unique_ptr<Vm>> start_ahead(const WorkFolder& folder, const Machine& machine,
                                          const VerifiedImage& image) const override {
    return FirecrackerVm::start_ahead(installation_, folder, machine, image);
  }

 private:
  Version version() const { return installation_.version; }

  Installation installation_;
  std::string compatibility_;
};

Result<Version> ask_for_version(const Path& program, const char* option, std::string_view start) {
  const std::string output = TRY(run_tool({.arguments = {program, option}}, 30s));
  if (const std::optional<Version> version = find_version(output, start)) return *version;
  return fail(Fault::invalid, "{} is not Firecracker; to {} it says:{}", program, option,
              quote_tail(output, 2));
}

Result<void> check_host(const Path& program) {
  if (const jail::Means means = TRY(jail::Means::of_host());
      means.kind != jail::Means::Kind::root) {
    return fail(Fault::denied, "Firecracker must be started by root, and {}", means.obstacles);
  }
  std::error_code ignored;
  using std::filesystem::perms;
  if ((std::filesystem::status(program, ignored).permissions() & perms::others_exec) ==
      perms::none) {
    return fail(Fault::denied, "{0} runs as users of its own; run 'chmod a+x {0}'", program);
  }
  return {};
}

/// `snapshots` is the version of its format for a VM's state.
Result<std::string> compatibility_of(Version version, Version snapshots) {
  const Features features = TRY(kvm_features());
  return make_compatibility(
      fmt::format("firecracker snapshots-{}.{} devices-{} kvm on {}", snapshots.major,
                  snapshots.minor, kDeviceSet, host_processor()),
      fmt::format("{}.{}", version.major, version.minor), features);
}

}  // namespace

Result<std::unique_ptr<Vmm>> open(const Path& program) {
  // A cell has no links.
  std::error_code error;
  const Path real = std::filesystem::canonical(program, error);
  if (error) return system_failure(error.value(), "find " + program.string());
  const Version version = TRY(ask_for_version(real, "--version", "Firecracker v"));
  if (version < kOldest) {
    return fail(Fault::invalid, "{} is Firecracker {}.{}.{}, and the oldest that works is {}.{}",
                program, version.major, version.minor, version.patch, kOldest.major, kOldest.minor);
  }
  const Version snapshots = TRY(ask_for_version(real, "--snapshot-version", "v"));
  TRY(check_host(real));
  std::string compatibility = TRY(compatibility_of(version, snapshots));
  return std::make_unique<Firecracker>(
      Installation{real, TRY(jail::files_of_program(real)), version}, std::move(compatibility));
}

}  // namespace unclone::vmm::firecracker
