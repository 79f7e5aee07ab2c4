#include "sandbox/accelerator.h"

#include "base/digest.h"
#include "base/file.h"
#include "base/units.h"
#include "image/initramfs.h"
#include "sandbox/channel.h"
#include "vmm/processor.h"
#include "vmm/qemu/qemu.h"

namespace unclone::sandbox {
namespace {

/// Ten times what KVM needs. A KVM that is slower than this is no better than emulation.
constexpr Milliseconds kTrialTime = 8s;

Result<void> boot_once(const vmm::Vmm& vmm, const Settings& settings, const vmm::Boot& boot,
                       const WorkFolder& work) {
  const std::unique_ptr<vmm::Vm> vm =
      TRY(vmm.boot(work, {.size = {1, 256 * kMiB}, .confinement = settings.confinement}, boot));
  Channel channel(TRY(vm->dial()));
  return channel.wait_for_agent(kTrialTime);
}

/// Writes the obstacle into the entry. None means that KVM works.
Result<void> try_kvm(const vmm::Vmm& vmm, const Settings& settings, const Progress& progress,
                     const Path& entry, const WorkFolder& work) {
  const image::Kernel kernel = TRY(image::get_kernel(image::Cache(settings.cache), {}, progress));
  progress(Tell::step, "trying a boot on KVM");
  const vmm::Boot boot = TRY(image::prepare_boot(kernel, work));
  const Result<void> booted = boot_once(vmm, settings, boot, work);
  if (booted) return write_file(entry / "obstacle", "");
  if (booted.error().fault == Fault::interrupted) return booted;
  const std::string& cause = booted.error().message;
  return write_file(entry / "obstacle",
                    booted.error().fault == Fault::timeout
                        ? "a kernel did not boot on it within " + format_duration(kTrialTime)
                        : cause.substr(0, cause.find('\n')));
}

Result<std::unique_ptr<vmm::Vmm>> choose_vmm(const Settings& settings, const Progress& progress) {
  if (settings.accelerator) return vmm::qemu::open(*settings.accelerator);
  std::unique_ptr<vmm::Vmm> emulator = TRY(vmm::qemu::open(vmm::Accelerator::tcg));
  const std::optional<std::string> obstacle = TRY(find_kvm_obstacle(settings, progress));
  if (!obstacle) return vmm::qemu::open(vmm::Accelerator::kvm);
  progress(Tell::step,
           fmt::format("using software emulation, as KVM does not work here ({})", *obstacle));
  return emulator;
}

}  // namespace

Result<const vmm::Vmm*> ChosenVmm::get() {
  const std::scoped_lock lock(mutex_);
  if (!vmm_) vmm_ = TRY(choose_vmm(settings_, progress_));
  return vmm_.get();
}

Result<std::optional<std::string>> find_kvm_obstacle(const Settings& settings,
                                                     const Progress& progress) {
  const Result<std::unique_ptr<vmm::Vmm>> kvm = vmm::qemu::open(vmm::Accelerator::kvm);
  if (!kvm) return kvm.error().message;
  const std::string circumstances = Digest()
                                        .add_field((*kvm)->describe())
                                        .add_field(vmm::host_processor())
                                        .add_field(TRY(read_file("/proc/version")))
                                        .finish();
  const image::Cache cache(settings.cache);
  const Path verdict = TRY(cache.get(fmt::format("kvm-{:.12}", circumstances), progress,
                                     [&](const Path& entry, const WorkFolder& work) {
                                       return try_kvm(**kvm, settings, progress, entry, work);
                                     }));
  std::string obstacle = TRY(read_file(verdict / "obstacle"));
  if (obstacle.empty()) return std::nullopt;
  return obstacle;
}

}  // namespace unclone::sandbox
