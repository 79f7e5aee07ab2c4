#include "audit/mode.h"

#include <algorithm>
#include <array>

#include "sandbox/restore.h"

namespace unclone::audit {
namespace {

using sandbox::Guest;
using sandbox::Host;
using sandbox::Snapshot;
using sandbox::Workload;

template <bool kSignalVmgenid>
Result<Guest> restore_only(Host& host, const Snapshot& snapshot) {
  return sandbox::revive(host, snapshot, kSignalVmgenid);
}

Result<Guest> reseed_after_resume(Host& host, const Snapshot& snapshot) {
  Guest guest = TRY(sandbox::revive(host, snapshot, true));
  TRY(guest.channel->wait_for_agent(sandbox::kCallTimeout));
  TRY(guest.call(wire::Renewal{.entropy = Secret::random(32), .wall_clock = wall_clock_now()}));
  TRY(sandbox::claim(guest, {}));
  return guest;
}

template <bool kSignalVmgenid>
Result<Guest> restore_safely(Host& host, const Snapshot& snapshot) {
  return TRY(sandbox::restore(host, snapshot, {.signal_vmgenid = kSignalVmgenid})).guest;
}

constexpr std::array kModes = {
    Mode{"bare", Workload::running, restore_only<false>},
    Mode{"vmgenid", Workload::running, restore_only<true>},
    Mode{"post-resume", Workload::running, reseed_after_resume},
    Mode{"no-vmgenid", Workload::frozen, restore_safely<false>},
    Mode{"unclone", Workload::frozen, restore_safely<true>},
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
