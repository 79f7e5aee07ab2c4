#include "vmm/qemu/qemu.h"

#include "base/process/tool.h"
#include "base/random.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "vmm/cell_needs.h"
#include "vmm/compatibility.h"
#include "vmm/kernel_arguments.h"
#include "vmm/processor.h"
#include "vmm/qemu/arguments.h"
#include "vmm/qemu/installation.h"
#include "vmm/qemu/qemu_vm.h"
#include "wire/codec.h"

namespace unclone::vmm::qemu {
namespace {

std::string new_generation_id() {
  return to_uuid(random_bytes(16));
}

Result<std::string> saved_generation_id(const Restore& restore) {
  std::string id = TRY(wire::decode<SavedDevices>(restore.devices)).generation_id;
  if (id.find_first_not_of("0123456789abcdef-") == std::string::npos) return id;
  return fail(Fault::damaged, "the snapshot's generation ID is not a UUID");
}

Release release_of(std::string_view version) {
  std::vector<std::string_view> parts = split(version, '.');
  parts.resize(2);
  return {parse_number<int>(parts[0]).value_or(0), parse_number<int>(parts[1]).value_or(0)};
}

std::string compatibility_of(Release release, Accelerator accelerator, const Features& features) {
  const std::string engine = accelerator == Accelerator::kvm ? "kvm on " + host_processor() : "tcg";
  return make_compatibility(fmt::format("qemu {} devices-{} {}", kBoard, kDeviceSet, engine),
                            fmt::format("{}.{}", release.first, release.second), features);
}

class Qemu final : public Vmm {
 public:
  Qemu(Path program, std::vector<Path> installed, std::string version, Accelerator accelerator,
       const Features& features)
      : program_(std::move(program)),
        installed_(std::move(installed)),
        version_(std::move(version)),
        accelerator_(accelerator),
        compatibility_(compatibility_of(release_of(version_), accelerator, features)) {}

  std::string describe() const override {
    return fmt::format("QEMU {}, {}", version_,
                       accelerator_ == Accelerator::kvm ? "KVM" : "software emulation");
  }

  Abilities abilities() const override { return {.vmgenid = true, .free_page_reporting = true}; }

  std::string compatibility() const override { return compatibility_; }

  /// A large q35 machine has 2 GiB below its devices, and the rest from 4 GiB on.
  std::uint64_t physical_address(Size size, std::uint64_t offset) const override {
    constexpr std::uint64_t kLargestUnsplit = 2816 * kMiB;
    return size.memory >= kLargestUnsplit && offset >= 2 * kGiB ? offset + (2 * kGiB) : offset;
  }

  Result<std::unique_ptr<Vm>> boot(const WorkFolder& folder, const Machine& machine,
                                   const Boot& boot) const override {
    const VerifiedImage blank = TRY(VerifiedImage::blank(machine.size.memory));
    std::unique_ptr<QemuVm> vm =
        TRY(launch(folder, machine, new_generation_id(), blank, {boot.kernel, boot.initramfs},
                   {"-S", "-kernel", boot.kernel, "-initrd", boot.initramfs, "-append",
                    kernel_arguments(accelerator_) + " " + boot.more_arguments}));
    TRY(vm->resume());
    return vm;
  }

  Result<std::unique_ptr<Vm>> restore(const WorkFolder& folder, const Machine& machine,
                                      const Restore& restore) const override {
    const std::string id =
        restore.new_generation_id ? new_generation_id() : TRY(saved_generation_id(restore));
    std::unique_ptr<QemuVm> vm =
        TRY(launch(folder, machine, id, restore.image, {}, {"-incoming", "defer"}));
    TRY(vm->load(machine, restore));
    return vm;
  }

  Result<std::unique_ptr<Vm>> start_ahead(const WorkFolder& folder, const Machine& machine,
                                          const VerifiedImage& image) const override {
    return TRY(launch(folder, machine, new_generation_id(), image, {}, {"-incoming", "defer"}));
  }

 private:
  Result<std::unique_ptr<QemuVm>> launch(const WorkFolder& folder, const Machine& machine,
                                         std::string_view generation_id, const VerifiedImage& image,
                                         std::initializer_list<Path> more_files,
                                         std::initializer_list<std::string> more) const {
    std::vector<std::string> arguments =
        machine_arguments(release_of(version_), accelerator_, machine, generation_id);
    arguments.insert(arguments.begin(), program_);
    arguments.insert(arguments.end(), more);
    jail::Needs needs = TRY(needs_of(folder, machine, accelerator_));
    needs.installed = installed_;
    needs.readable.insert(needs.readable.end(), more_files);
    return QemuVm::launch(folder, std::move(arguments), std::move(needs), image, machine);
  }

  Path program_;
  std::vector<Path> installed_;
  std::string version_;
  Accelerator accelerator_;
  std::string compatibility_;
};

/// From "QEMU emulator version 7.2.0 (...)".
Result<std::string> ask_version(const Path& program) {
  const std::string banner = TRY(run_tool({.arguments = {program, "--version"}}, 30s));
  std::vector<std::string_view> words = split(banner, ' ');
  words.resize(4);
  const std::string_view version = words[3].substr(0, words[3].find_first_not_of("0123456789."));
  if (release_of(version) < Release(7, 2)) {
    return fail(Fault::internal, "{} is not QEMU 7.2 or later; it says:{}", program,
                quote_tail(banner, 2));
  }
  return std::string(version);
}

}  // namespace

Result<std::unique_ptr<Vmm>> open(Accelerator accelerator) {
  const std::optional<Path> program = find_program(kProgram);
  if (!program) {
    return fail(Fault::internal,
                "QEMU is not installed: there is no {} on PATH; run 'sudo apt-get install "
                "qemu-system-x86'",
                kProgram);
  }
  // The emulator's features follow from its version.
  const Features features = accelerator == Accelerator::kvm ? TRY(kvm_features()) : Features();
  std::string version = TRY(ask_version(*program));
  // It finds its files from where it really is, and a cell has no links.
  std::error_code error;
  const Path real = std::filesystem::canonical(*program, error);
  if (error) return system_failure(error.value(), "find " + program->string());
  return std::make_unique<Qemu>(real, TRY(installed_files(real)), std::move(version), accelerator,
                                features);
}

}  // namespace unclone::vmm::qemu
