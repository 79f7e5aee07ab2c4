#include "vm/trials.h"

#include "base/digest.h"
#include "base/io/file.h"
#include "base/io/wait.h"
#include "image/kernel/initramfs.h"
#include "vm/guest.h"
#include "vmm/processor.h"

namespace unclone::vm {
namespace {

constexpr vmm::Size kTrialSize = {1, 256 * kMiB};

struct Trial {
  vmm::Machine machine() const { return {.size = kTrialSize, .confinement = settings.confinement}; }

  const vmm::Vmm& backend;
  const config::Settings& settings;
  image::Kernel kernel;
  /// Holds the folders of its VMs, and no others.
  Path work;
};

Result<Guest> boot_for_trial(const Trial& trial, std::string arguments, Milliseconds timeout) {
  WorkFolder folder = TRY(WorkFolder::create(trial.work));
  vmm::Boot files = TRY(image::prepare_boot(trial.kernel, folder));
  files.more_arguments = std::move(arguments);
  std::unique_ptr<vmm::Vm> vm = TRY(trial.backend.boot(folder, trial.machine(), files));
  Guest guest = TRY(Guest::connect(std::move(folder), std::move(vm), {.size = kTrialSize}));
  TRY(guest.explain(about("the guest did not boot", guest.channel->wait_for_agent(timeout))));
  return guest;
}

Result<vmm::Obstacle> try_kvm(const Trial& trial) {
  const Milliseconds timeout = trial.settings.kvm_trial_time;
  const Result<Guest> guest = boot_for_trial(trial, "", timeout);
  if (guest) return std::nullopt;
  if (guest.error().fault != Fault::timeout) return Failure(guest.error());
  return fmt::format("a kernel did not boot within the kvm_trial_time of {}",
                     format_duration(timeout));
}

Result<snapshots::Snapshot> capture_talkative_kernel(const Trial& trial) {
  // The kernel tells of a reseed in a notice, which "quiet" keeps off the console.
  const Guest guest = TRY(boot_for_trial(trial, "loglevel=6", trial.settings.boot_timeout));
  TRY(guest.call(wire::Quiesce{.freeze = false}));
  snapshots::Snapshot snapshot;
  snapshot.manifest.blueprint = guest.blueprint;
  snapshot.devices = TRY(guest.vm->save_devices());
  snapshot.paused_vm = guest.vm.get();
  snapshot.unread = TRY(guest.vm->changed_extents());
  TRY(snapshots::flatten(snapshot));
  return snapshot;
}

Result<vmm::Obstacle> try_vmgenid(const Trial& trial) {
  constexpr std::string_view kReseeded = "crng reseeded due to virtual machine fork";
  const snapshots::Snapshot snapshot = TRY(capture_talkative_kernel(trial));
  WorkFolder folder = TRY(WorkFolder::create(trial.work));
  std::unique_ptr<vmm::Vm> vm = TRY(trial.backend.restore(
      folder, trial.machine(), {snapshot.memory->image, snapshot.patch, snapshot.devices, true}));
  const Guest clone =
      TRY(Guest::connect(std::move(folder), std::move(vm), snapshot.manifest.blueprint));
  // Silence counts only in a guest that is known to run.
  TRY(about("its clone does not answer", clone.channel->wait_for_agent(kCallTimeout)));
  for (const Deadline deadline = trial.settings.kvm_trial_time;;) {
    if (clone.vm->console().find(kReseeded) != std::string::npos) return std::nullopt;
    if (deadline.passed()) return "the guests' kernel did not reseed after a restore";
    TRY(back_off(20ms));
  }
}

Result<vmm::Obstacle> remember(std::string_view kind,
                               Result<vmm::Obstacle> (*attempt)(const Trial&), const vmm::Vmm& vmm,
                               const config::Settings& settings, const Progress& progress) {
  const std::string circumstances = Digest()
                                        .add_field(vmm.describe())
                                        .add_field(vmm::host_processor())
                                        .add_field(TRY(read_file("/proc/version")))
                                        .add_field(TRY(image::kernel_name(settings.kernel)))
                                        .add_field(std::to_string(settings.kvm_trial_time.count()))
                                        .finish();
  const image::Cache cache(settings.cache, settings.confinement);
  const auto build = [&](const Path& entry, const WorkFolder& work) -> Result<void> {
    const Trial trial{vmm, settings, TRY(image::get_kernel(cache, settings.kernel, progress)),
                      work / "vms"};
    progress(Tell::step, fmt::format("booting a guest to try {} ({})", kind, vmm.describe()));
    return write_file(entry / "obstacle", TRY(attempt(trial)).value_or(""));
  };
  const Path verdict =
      TRY(cache.get(fmt::format("{}-{:.12}", to_lower(kind), circumstances), progress, build));
  std::string obstacle = TRY(read_file(verdict / "obstacle"));
  if (obstacle.empty()) return std::nullopt;
  return obstacle;
}

}  // namespace

Result<vmm::Obstacle> find_kvm_obstacle(const vmm::Vmm& vmm, const config::Settings& settings,
                                        const Progress& progress) {
  TRY(image::get_kernel(image::Cache(settings.cache, settings.confinement), settings.kernel,
                        progress));
  Result<vmm::Obstacle> verdict = remember("KVM", try_kvm, vmm, settings, progress);
  if (verdict) return verdict;
  // Only a hang is remembered. Any other failure may pass, and is quick to meet again.
  const auto& [fault, cause, number] = verdict.error();
  if (fault == Fault::interrupted || fault == Fault::no_space) return verdict;
  return first_line(cause);
}

Result<vmm::Obstacle> find_vmgenid_obstacle(const vmm::Vmm& vmm, const config::Settings& settings,
                                            const Progress& progress) {
  if (!vmm.abilities().vmgenid) return "this VMM has none";
  return remember("vmgenid", try_vmgenid, vmm, settings, progress);
}

}  // namespace unclone::vm
