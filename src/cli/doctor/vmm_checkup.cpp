#include "cli/doctor/vmm_checkup.h"

#include <fcntl.h>

#include "base/io/file.h"
#include "base/text/text.h"
#include "cli/terminal.h"
#include "image/kernel/bzimage.h"
#include "vm/chosen_vmm.h"
#include "vm/trials.h"
#include "vmm/kernel_relocation.h"
#include "vmm/mapper/planting.h"
#include "vmm/mapper/write_tracker.h"

namespace unclone::cli {
namespace {

constexpr const char* kFirstUse = "unclone run base -- true";

/// Of what an error quotes from a VMM or a console, the last line is the likeliest cause.
std::string headline(const Error& error) {
  const std::vector<std::string_view> lines = split(error.message, '\n');
  if (lines.size() < 2) return error.message;
  return fmt::format("{} ({})", lines.front(), trim(lines.back()));
}

Result<bool> has_random_layout(const config::Settings& settings, const vmm::Vmm& backend) {
  const image::Kernel kernel =
      TRY(image::get_kernel(image::Cache(settings.cache), settings.kernel, show_progress));
  // Otherwise only a bzImage's decompressor moves a kernel.
  if (!backend.abilities().relocates_elf_kernel && kernel.image == kernel.elf) return false;
  return about("the guest kernel",
               vmm::has_relocations(TRY(read_file(kernel.elf, image::kLargestKernel))));
}

Check check_memory() {
  constexpr std::string_view kReadsAll = "a capture reads all the memory that a guest has written";
  if (const Result<void> able = vmm::mapper::check_host(); !able) {
    return {"memory", Health::weak,
            fmt::format("{}, and a parent cannot move to the image that its children share: {}",
                        kReadsAll, able.error().message),
            "let unclone use ptrace on its children, and seccomp listeners"};
  }
  if (const Result<void> able = vmm::mapper::WriteTracker::check_host(); !able) {
    return {"memory", Health::weak, fmt::format("{}: {}", kReadsAll, able.error().message),
            "use Linux 6.7 or later; in a container, allow userfaultfd and pidfd_getfd"};
  }
  return {"memory", Health::ok, "a capture reads only the pages written since the last one"};
}

/// The choice that a daemon would make, and what was learned on the way.
class Examination {
 public:
  explicit Examination(const config::Settings& settings)
      : settings_(settings),
        guest_kernel_(check_guest_kernel()),
        choice_(vmm::choose(settings.preference,
                            {net::Links::why_relayed(),
                             [this](const vmm::Vmm& candidate) { return try_kvm(candidate); }})) {
    // With accel = kvm the choice takes KVM on trust.
    if (on_kvm()) best_effort(try_kvm(*choice_->vmm));
  }

  std::vector<Check> checks() const {
    std::vector<Check> all = {check_choice()};
    std::ranges::transform(vmm::presence_of_all(settings_.preference, choice_.has_value()),
                           std::back_inserter(all), check_presence);
    all.insert(all.end(),
               {check_kvm(), with_layout(guest_kernel_), check_vmgenid(), check_memory()});
    return all;
  }

 private:
  bool on_kvm() const { return choice_ && choice_->accelerator == vmm::Accelerator::kvm; }
  bool can_boot() const { return guest_kernel_.health == Health::ok; }

  /// With no kernel to try, KVM gets the benefit of the doubt.
  Result<vmm::Obstacle> try_kvm(const vmm::Vmm& candidate) {
    if (!can_boot()) return std::nullopt;
    Result<vmm::Obstacle> verdict = vm::find_kvm_obstacle(candidate, settings_, show_progress);
    kvm_obstacle_ = verdict ? *verdict : headline(verdict.error());
    return verdict;
  }

  Check check_guest_kernel() const {
    const image::Cache cache(settings_.cache);
    const image::KernelSource& source = settings_.kernel;
    if (!image::kernel_is_at_hand(cache, source))
      return {"guest_kernel", Health::weak, "Debian's will be downloaded on first use", kFirstUse};
    const Result<image::Kernel> kernel = image::get_kernel(cache, source, show_progress);
    if (!kernel) return {"guest_kernel", Health::missing, headline(kernel.error())};
    return {"guest_kernel", Health::ok,
            source.image.empty() ? "Debian's cloud kernel" : source.image.native()};
  }

  /// Whether its address is random depends on the VMM too.
  Check with_layout(Check check) const {
    if (!choice_ || !can_boot()) return check;
    const Result<bool> is_random = has_random_layout(settings_, *choice_->vmm);
    if (!is_random) return {check.id, Health::missing, headline(is_random.error())};
    if (*is_random) return check;
    return {check.id, Health::weak,
            check.detail + "; it cannot be relocated, so its layout is the same in every bake",
            "use a bzImage that was built with CONFIG_RANDOMIZE_BASE=y"};
  }

  Check check_choice() const {
    if (!choice_) return {"vmm", Health::missing, headline(choice_.error())};
    if (const Result<void> honoured = vm::check_honoured(settings_, *choice_->vmm); !honoured)
      return {"vmm", Health::missing, honoured.error().message};
    const std::string name = choice_->vmm->describe();
    if (on_kvm() && !can_boot() && !choice_->forced)
      return {"vmm", Health::weak, name + ", if a kernel boots on it", kFirstUse};
    return {"vmm", Health::ok, fmt::format("{}, as {}", name, choice_->reason)};
  }

  static Check check_presence(const vmm::Presence& presence) {
    if (!presence.usable && presence.needed)
      return {presence.name, Health::missing, presence.detail, presence.fix};
    if (presence.flawed) return {presence.name, Health::weak, presence.detail, presence.fix};
    return {presence.name, Health::ok,
            presence.detail + (presence.usable ? "" : "; it is not needed")};
  }

  Check check_kvm() const {
    if (settings_.preference.accelerator == vmm::Accelerator::tcg) {
      return {"kvm", Health::weak, "not used, as the accelerator is set to tcg",
              "unset UNCLONE_ACCEL"};
    }
    const bool emulated = choice_ && !on_kvm();
    const Health without = emulated ? Health::weak : Health::missing;
    const std::string outcome = emulated ? "; guests run in software emulation" : "";
    if (const Result<Fd> device = Fd::open("/dev/kvm", O_RDWR); !device) {
      return {"kvm", without, device.error().message + outcome,
              device.error().fault == Fault::denied
                  ? "sudo usermod -aG kvm $USER"
                  : "sudo modprobe kvm_intel || sudo modprobe kvm_amd"};
    }
    if (kvm_obstacle_) {
      return {"kvm", without, *kvm_obstacle_ + outcome,
              fmt::format("rm -r {}/kvm-*   # to try again", settings_.cache)};
    }
    if (on_kvm() && can_boot()) return {"kvm", Health::ok, "a kernel boots on it"};
    return {"kvm", Health::weak, "/dev/kvm opens, but no kernel has been tried on it", kFirstUse};
  }

  Check check_vmgenid() const {
    if (!choice_ || !can_boot() || (on_kvm() && kvm_obstacle_))
      return {"vmgenid", Health::weak, "not tried, as no guest can boot yet"};
    const Result<vmm::Obstacle> verdict =
        vm::find_vmgenid_obstacle(*choice_->vmm, settings_, show_progress);
    if (verdict && !*verdict)
      return {"vmgenid", Health::ok, "the guests' kernel reseeds when it is restored"};
    Check check{"vmgenid", Health::weak,
                (verdict ? **verdict : "cannot try it: " + headline(verdict.error())) +
                    "; renewal does not depend on vmgenid"};
    if (verdict && choice_->vmm->abilities().vmgenid) {
      check.fix =
          fmt::format("use a kernel with CONFIG_VMGENID=y, or rm -r {}/vmgenid-* to try again",
                      settings_.cache);
    }
    return check;
  }

  const config::Settings& settings_;
  Check guest_kernel_;
  /// From the last trial, which is that of the chosen VMM if it uses KVM.
  vmm::Obstacle kvm_obstacle_;
  Result<vmm::Choice> choice_;
};

}  // namespace

std::vector<Check> check_vmms(const config::Settings& settings) {
  return Examination(settings).checks();
}

}  // namespace unclone::cli
