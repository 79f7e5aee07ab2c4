#include "fleet/drain.h"

#include <set>

#include "base/io/wait.h"
#include "base/process/parallel.h"
#include "fleet/placement.h"

namespace unclone::fleet {
namespace {

constexpr const char* kDrainLock = "the drain";

/// False if it stays parked.
Result<bool> move_away(const LocalNode& self, const SandboxId& id) {
  constexpr int kMostTries = 3;
  if (!TRY(catalog::get_sandbox(self.database, id)).details.mounts.empty()) {
    TRY(self.park(
        id, fmt::format("node {} was drained, and what it mounts is there", self.traits.name)));
    return false;
  }
  const catalog::SandboxRecord parked = TRY(self.park(id, "its node was drained"));
  const Need need = need_of(TRY(catalog::get_snapshot(self.database, parked.parked_in)).manifest);
  for (int tries = 0; tries < kMostTries; ++tries) {
    const std::optional<Node> node = choose_other_node(self, need);
    if (!node) break;
    const Result<void> resumed = self.peers->ask(
        *node, "POST", fmt::format("/v1/sandboxes/{}/resume?node={}", id, node->traits.name), {});
    // Its owner, or a request to one of its ports, may have been quicker.
    if (resumed || TRY(catalog::get_sandbox(self.database, id)).state != catalog::State::parked)
      return true;
    self.membership.monitor.note_unreachable(node->fence);
  }
  return false;
}

}  // namespace

Result<Drained> drain(const LocalNode& self) {
  const service::NamedLocks::Guard guard = TRY(self.locks.take(kDrainLock, 1h));
  self.node_role.draining = true;
  self.pool.trim({});
  TRY(self.membership.monitor.look());
  std::mutex mutex;
  Drained drained;
  std::set<SandboxId> stuck;
  Result<void> outcome;
  for (;;) {
    // In this order, so that one which has just started is not missed.
    const catalog::Usage usage = TRY(catalog::get_usage(self.database, self.fence()));
    std::vector<catalog::SandboxRecord> own =
        TRY(catalog::list_sandboxes(self.database, {.lease = self.fence()}));
    std::erase_if(own,
                  [&](const catalog::SandboxRecord& record) { return stuck.contains(record.id); });
    if (own.empty() && !usage.sandboxes.contains(catalog::State::starting)) break;
    TRY(in_parallel(own.size(), self.gate.width(), [&](std::size_t at) {
      const Result<bool> moved = move_away(self, own[at].id);
      const std::scoped_lock lock(mutex);
      if (moved) ++(*moved ? drained.moved : drained.parked);
      // It was in the middle of another operation, or has ended.
      if (moved || moved.error().fault == Fault::conflict ||
          moved.error().fault == Fault::not_found)
        return Result<void>();
      stuck.insert(own[at].id);
      outcome = about("sandbox " + own[at].id.text, Result<void>(Failure(moved.error())));
      return Result<void>();
    }));
    TRY(back_off(100ms));
  }
  TRY(outcome);
  return drained;
}

Result<void> end_drain(const LocalNode& self) {
  const service::NamedLocks::Guard guard = TRY(self.locks.take(kDrainLock, 0s));
  self.node_role.draining = false;
  return {};
}

}  // namespace unclone::fleet
