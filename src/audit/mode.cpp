#include "audit/mode.h"

#include <algorithm>
#include <array>

#include "sandbox/launch.h"

namespace unclone::audit {
namespace {

using sandbox::Workload;
using snapshots::Snapshot;
using vm::Guest;

template <bool kSignalVmgenid>
Result<Guest> restore_only(vm::Factory& vms, const Snapshot& snapshot) {
  return vms.restore(snapshot, {.signal_vmgenid = kSignalVmgenid});
}

Result<Guest> reseed_after_resume(vm::Factory& vms, const Snapshot& snapshot) {
  Guest guest = TRY(vms.restore(snapshot, {}));
  TRY(guest.channel->wait_for_agent(vm::kCallTimeout));
  TRY(guest.call(wire::Renewal{.entropy = Secret::random(32), .wall_clock = wall_clock_now()}));
  TRY(sandbox::claim(guest, {}));
  return guest;
}

template <bool kSignalVmgenid>
Result<Guest> restore_safely(vm::Factory& vms, const Snapshot& snapshot) {
  return TRY(sandbox::launch_and_run(vms, snapshot,
                                     {.signal_vmgenid = kSignalVmgenid, .use_standbys = true}))
      .guest;
}

Result<Guest> replay(vm::Factory& vms, const Snapshot& snapshot) {
  return TRY(sandbox::launch_and_run(vms, snapshot, {.scope = sandbox::RenewalScope::replay()}))
      .guest;
}

Result<Guest> roll_back(vm::Factory& vms, const Snapshot& snapshot) {
  return TRY(sandbox::launch_and_run(vms, snapshot, {.scope = sandbox::RenewalScope::rollback()}))
      .guest;
}

constexpr std::array kModes = {
    Mode{"bare", "Restored, and nothing more", Workload::running, restore_only<false>},
    Mode{"vmgenid", "The VMM tells the kernel to reseed", Workload::running, restore_only<true>},
    Mode{"post-resume", "vmgenid, then entropy and the time for a guest that already runs",
         Workload::running, reseed_after_resume},
    Mode{"no-vmgenid", "Frozen, renewed and thawed, without vmgenid", Workload::frozen,
         restore_safely<false>},
    Mode{"unclone", "Frozen, renewed and thawed", Workload::frozen, restore_safely<true>},
    Mode{.name = "fork",
         .about = "A running clone and its children",
         .captured = Workload::frozen,
         .restore = restore_safely<true>,
         .forks = true},
    Mode{.name = "replay",
         .about = "New sandboxes that keep their statistical generators",
         .captured = Workload::frozen,
         .restore = replay,
         .keeps_statistical = true},
    Mode{.name = "rollback",
         .about = "One sandbox, rolled back again and again",
         .captured = Workload::frozen,
         .restore = roll_back,
         .keeps_identity = true,
         .keeps_statistical = true},
};

}  // namespace

Result<const Mode*> find_mode(std::string_view name) {
  std::vector<std::string> names;
  for (const Mode& mode : kModes) {
    if (mode.name == to_lower(trim(name))) return &mode;
    names.emplace_back(mode.name);
  }
  return fail(Fault::invalid, "there is no mode '{}'; the modes are {}", printable(name),
              join(names, ", "));
}

Result<std::vector<const Mode*>> parse_modes(std::string_view names) {
  std::vector<const Mode*> modes;
  for (const std::string_view name : split(names, ',')) {
    const Mode* const mode = TRY(find_mode(name));
    if (std::ranges::count(modes, mode) != 0)
      return fail(Fault::invalid, "the mode {} is given twice", name);
    modes.push_back(mode);
  }
  if (modes.empty()) return fail(Fault::invalid, "no mode is given");
  return modes;
}

}  // namespace unclone::audit
