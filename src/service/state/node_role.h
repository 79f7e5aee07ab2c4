// What the operations must know of the fleet that this daemon is a node of.
//
// The defaults are those of a single host. fleet/ fills in the rest before the first request.
#pragma once

#include <atomic>
#include <functional>
#include <span>

#include "service/state/instance.h"
#include "service/state/records.h"

namespace unclone::service {

/// The children of a fork that are to start on other nodes.
struct RemoteChildren {
  using Records = Result<std::vector<SandboxRecord>>;

  std::size_t count = 0;
  /// Starts the last `count` of the reserved children there, and the others through `start_here`.
  std::function<Records(std::span<const SandboxRecord> planned,
                        const std::vector<std::string>& environment,
                        const std::function<Records(std::span<const SandboxRecord>)>& start_here)>
      start;
};

struct NodeRole {
  bool in_fleet() const { return lease != 0; }
  /// Makes a record say that its sandbox is this node's.
  void make_own(SandboxRecord& record) const {
    record.lease = lease;
    if (in_fleet()) record.details.node = name;
  }

  /// What the records of this daemon's sandboxes have.
  std::int64_t lease = 0;
  std::string name;
  /// It starts no sandbox.
  std::atomic<bool> draining = false;
  /// Has the VM stopped from now on if the lease runs out. It must succeed before the sandbox is
  /// given another descendant slot.
  std::function<Result<void>(Instance&)> forget_limits = [](Instance&) { return Result<void>(); };
  std::function<RemoteChildren(Instance& parent, std::size_t count)> divide_fork =
      [](Instance&, std::size_t) { return RemoteChildren(); };
};

}  // namespace unclone::service
