// Which back ends there are, and the choice between them.
#pragma once

#include <array>
#include <functional>
#include <optional>

#include "vmm/vmm.h"

namespace unclone::vmm {

enum class BackEnd : std::uint8_t { qemu, firecracker };
constexpr std::array<std::string_view, 2> names_of(BackEnd /*any*/) {
  return {"qemu", "firecracker"};
}

/// What the operator has set. What is empty is left to `choose`.
struct Preference {
  std::optional<BackEnd> back_end;
  std::optional<Accelerator> accelerator;
  /// Firecracker's program, instead of the one on PATH.
  Path firecracker;
};

/// Refuses one that no host could meet.
Result<void> check_preference(const Preference& preference);

/// Why something does not work, or nothing if it does.
using Obstacle = std::optional<std::string>;

/// What the choice must know of the host.
struct Circumstances {
  /// What keeps guests from having TAPs for which the host routes.
  Obstacle tap_obstacle;
  /// Boots a kernel on a VMM that uses KVM.
  std::function<Result<Obstacle>(const Vmm&)> try_kvm;
};

struct Choice {
  std::unique_ptr<Vmm> vmm;
  Accelerator accelerator = Accelerator::tcg;
  /// Completes "it is used, as ...".
  std::string reason;
  /// The settings left no other.
  bool forced = false;
};

/// The first that works of Firecracker, QEMU on KVM and QEMU's emulator. What the operator has set
/// is never replaced by something else.
Result<Choice> choose(const Preference& preference, const Circumstances& host);

/// The settings with which a host whose Vmm::compatibility is `ours` would run a snapshot whose is
/// `theirs`. Nothing if the difference is not one of settings.
std::optional<std::string> settings_to_restore(std::string_view theirs, std::string_view ours);

/// How one back end stands on this host.
struct Presence {
  std::string name;
  /// Its version and what that lacks, or why it cannot be used.
  std::string detail;
  bool usable = false;
  /// It is installed, and either old or unusable.
  bool flawed = false;
  /// The settings ask for it, or there is nothing else to fall back on.
  bool needed = false;
  std::string fix;
};

/// Of every back end. `chosen` is whether `choose` found one. It boots nothing.
std::vector<Presence> presence_of_all(const Preference& preference, bool chosen);

}  // namespace unclone::vmm
