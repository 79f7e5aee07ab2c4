// Removing what nothing needs any more: stored objects, layers and folders.
#pragma once

#include "sandbox/host.h"

namespace unclone::sandbox {

/// To be held from storing something until the catalog names it. No sweep runs meanwhile, in this
/// process, in another, or on another node. So work that runs a guest, or waits for anyone, takes
/// Pins instead.
Result<Lock> hold_off_sweeps(const Host& host);

/// Removes the folders that killed processes and their VMs left in the home.
Result<void> sweep_folders(const Host& host);

/// Returns false, having done nothing, if sweeps are still held off at the deadline. In a fleet, a
/// sweep that will not wait is not tried.
Result<bool> sweep(Host& host, Deadline deadline = 0s);
/// The part of it that each node of a fleet must do for itself.
Result<void> sweep_layers(Host& host);

/// Whatever `work` stored and did not put in the catalog is removed after it.
template <class Work>
auto without_litter(Host& host, const Work& work) {
  auto outcome = hold_off_sweeps(host).and_then([&](const Lock& /*hold*/) { return work(); });
  best_effort(sweep(host));
  return outcome;
}

}  // namespace unclone::sandbox
