#include "vmm/back_ends.h"

#include "base/choice.h"
#include "base/io/file.h"
#include "base/io/wait.h"
#include "base/process/child.h"
#include "vmm/compatibility.h"
#include "vmm/firecracker/firecracker.h"
#include "vmm/qemu/qemu.h"

namespace unclone::vmm {
namespace {

constexpr std::string_view kFirecrackerReleases =
    "https://github.com/firecracker-microvm/firecracker/releases";

std::string first_line_of(const Error& error) {
  return error.message.substr(0, error.message.find('\n'));
}

/// Whether a Firecracker that is missing is a mistake.
bool asks_for_firecracker(const Preference& preference) {
  if (preference.back_end) return preference.back_end == BackEnd::firecracker;
  return !preference.firecracker.empty() && preference.accelerator != Accelerator::tcg;
}

Result<Path> find_firecracker(const Preference& preference) {
  const Path& named = preference.firecracker;
  if (!named.empty() && path_exists(named)) return named;
  if (const auto found = find_program(firecracker::kProgram); found && named.empty()) return *found;
  return fail(Fault::internal,
              "Firecracker is not installed: there is no {}; get it from {}, and put it on PATH or "
              "name it in the setting 'firecracker'",
              named.empty() ? fmt::format("{} on PATH", firecracker::kProgram) : named.native(),
              kFirecrackerReleases);
}

/// What stops it is the host's failure, whatever the errno. Without `prove` it boots nothing.
Result<std::unique_ptr<Vmm>> open_firecracker(const Path& program, const Circumstances& host,
                                              bool prove) {
  Result<std::unique_ptr<Vmm>> vmm = firecracker::open(program);
  if (!vmm) {
    TRY(check_interrupted());
    return fail(Fault::internal, "{}", first_line_of(vmm.error()));
  }
  if (host.tap_obstacle) {
    return fail(Fault::internal, "it needs a network that the host routes ({})",
                *host.tap_obstacle);
  }
  if (const Obstacle obstacle = prove ? TRY(host.try_kvm(**vmm)) : std::nullopt)
    return fail(Fault::internal, "KVM does not work with it ({})", *obstacle);
  return vmm;
}

Result<Choice> choose_qemu(std::optional<Accelerator> accelerator, const Circumstances& host,
                           const std::string& reason) {
  if (accelerator) return Choice{TRY(qemu::open(*accelerator)), *accelerator, reason};
  std::unique_ptr<Vmm> emulator = TRY(qemu::open(Accelerator::tcg));
  Result<std::unique_ptr<Vmm>> kvm = qemu::open(Accelerator::kvm);
  const Obstacle obstacle = kvm ? TRY(host.try_kvm(**kvm)) : first_line_of(kvm.error());
  if (!obstacle) return Choice{*std::move(kvm), Accelerator::kvm, reason};
  return Choice{std::move(emulator), Accelerator::tcg,
                fmt::format("{}, and KVM does not work here ({})", reason, *obstacle)};
}

Result<Choice> choose_freely(const Preference& preference, const Circumstances& host) {
  if (!asks_for_firecracker(preference) && !find_firecracker(preference))
    return choose_qemu(preference.accelerator, host, "Firecracker is not installed");
  Result<std::unique_ptr<Vmm>> vmm =
      open_firecracker(TRY(find_firecracker(preference)), host, true);
  if (vmm) return Choice{*std::move(vmm), Accelerator::kvm, "it is installed and KVM works"};
  TRY(check_interrupted());
  const std::string reason = "Firecracker cannot be used: " + vmm.error().message;
  Result<Choice> other = choose_qemu(preference.accelerator, host, reason);
  if (!other && !find_program(qemu::kProgram)) other.error().message.insert(0, reason + "; and ");
  return other;
}

/// What a Vmm::compatibility starts with, and whether it is QEMU's emulator's.
std::pair<std::string_view, std::string_view> settings_of(std::string_view compatibility) {
  return {compatibility.substr(0, compatibility.find(' ')),
          kind_of(compatibility).ends_with(" tcg") ? "tcg" : "kvm"};
}

Presence presence_of_qemu(const Preference& preference, bool chosen) {
  Presence presence{.name = name_of(BackEnd::qemu),
                    .needed = !chosen && !asks_for_firecracker(preference)};
  const Result<std::unique_ptr<Vmm>> vmm = qemu::open(Accelerator::tcg);
  presence.usable = vmm.has_value();
  presence.flawed = !vmm && find_program(qemu::kProgram).has_value();
  presence.detail = vmm ? (*vmm)->describe() + " is available"
                        : vmm.error().message.substr(0, vmm.error().message.find(';'));
  presence.fix = "sudo apt-get install qemu-system-x86";
  return presence;
}

Presence presence_of_firecracker(const Preference& preference) {
  Presence presence{.name = name_of(BackEnd::firecracker),
                    .needed = asks_for_firecracker(preference),
                    .fix = fmt::format("get the latest from {}", kFirecrackerReleases)};
  const Result<Path> program = find_firecracker(preference);
  if (!program) {
    presence.detail = program.error().message.substr(0, program.error().message.rfind("; get"));
    return presence;
  }
  const Result<std::unique_ptr<Vmm>> vmm = firecracker::open(*program);
  if (!vmm) {
    return {.name = presence.name,
            .detail = first_line_of(vmm.error()),
            .flawed = true,
            .needed = preference.back_end == BackEnd::firecracker};
  }
  const Abilities abilities = (*vmm)->abilities();
  std::vector<std::string> lacks;
  if (!abilities.vmgenid)
    lacks.emplace_back("vmgenid and ACPI, without which Debian's kernel finds no devices (1.8)");
  if (!abilities.free_page_reporting)
    lacks.emplace_back("free-page reporting, by which guests give memory back (1.14)");
  if (!abilities.advance_clocks)
    lacks.emplace_back("advance_clocks (1.16, on a host whose clock is the TSC)");
  presence.usable = true;
  presence.flawed = !lacks.empty();
  presence.detail = fmt::format("{} is available at {}{}{}", (*vmm)->describe(), *program,
                                lacks.empty() ? "" : ", but lacks ", join(lacks, "; "));
  return presence;
}

}  // namespace

Result<void> check_preference(const Preference& preference) {
  if (preference.back_end != BackEnd::firecracker || preference.accelerator != Accelerator::tcg)
    return {};
  return fail(Fault::invalid,
              "vmm is firecracker and accel is tcg, but Firecracker runs only on KVM; unset one");
}

Result<Choice> choose(const Preference& preference, const Circumstances& host) {
  TRY(check_preference(preference));
  const bool emulate = preference.accelerator == Accelerator::tcg;
  if (preference.back_end == BackEnd::firecracker) {
    const Path program = TRY(find_firecracker(preference));
    return Choice{TRY(about("Firecracker cannot be used",
                            open_firecracker(program, host, !preference.accelerator))),
                  Accelerator::kvm, "vmm is set to firecracker", true};
  }
  if (!preference.back_end && !emulate) return choose_freely(preference, host);
  Choice choice = TRY(choose_qemu(preference.accelerator, host,
                                  emulate ? "accel is set to tcg" : "vmm is set to qemu"));
  choice.forced = preference.accelerator.has_value();
  return choice;
}

std::optional<std::string> settings_to_restore(std::string_view theirs, std::string_view ours) {
  const auto [back_end, accelerator] = settings_of(theirs);
  if (settings_of(theirs) == settings_of(ours) || !parse_choice<BackEnd>(back_end))
    return std::nullopt;
  return fmt::format(R"(vmm = "{}" and accel = "{}")", back_end, accelerator);
}

std::vector<Presence> presence_of_all(const Preference& preference, bool chosen) {
  return {presence_of_firecracker(preference), presence_of_qemu(preference, chosen)};
}

}  // namespace unclone::vmm
