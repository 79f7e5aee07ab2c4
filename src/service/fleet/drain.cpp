#include "service/fleet/drain.h"

#include <set>

#include "base/parallel.h"
#include "base/wait.h"
#include "service/fleet/placement.h"
#include "service/preserve.h"

namespace unclone::service {
namespace {

constexpr const char* kDrainTurn = "the drain";

/// False if it stays parked.
Result<bool> move_away(Service& service, const SandboxId& id) {
  constexpr int kMostTries = 3;
  const SandboxRecord parked = TRY(park(service, id, "its node was drained"));
  const Need need =
      need_of(TRY(catalog::get_snapshot(service.database(), parked.parked_in)).manifest);
  for (int tries = 0; tries < kMostTries; ++tries) {
    const std::optional<Node> node = place(service, need);
    if (!node) break;
    const Result<void> resumed = service.node->peers->ask(
        *node, "POST", fmt::format("/v1/sandboxes/{}/resume?node={}", id, node->traits.name), {});
    // Its owner, or a request to one of its ports, may have been quicker.
    if (resumed || TRY(catalog::get_sandbox(service.database(), id)).state != State::parked)
      return true;
    service.host->fleet->lookout.note_unreachable(node->fence);
  }
  return false;
}

}  // namespace

Result<Drained> drain(Service& service) {
  const Turns::Turn turn = TRY(service.turns.take(kDrainTurn, 1h));
  service.node->draining = true;
  service.pool.trim({});
  TRY(service.host->fleet->lookout.look());
  std::mutex mutex;
  Drained drained;
  std::set<SandboxId> stuck;
  Result<void> outcome;
  for (;;) {
    // In this order, so that one which has just started is not missed.
    const catalog::Usage usage = TRY(catalog::get_usage(service.database(), service.lease()));
    std::vector<SandboxRecord> own =
        TRY(catalog::list_sandboxes(service.database(), {.lease = service.lease()}));
    std::erase_if(own, [&](const SandboxRecord& record) { return stuck.contains(record.id); });
    if (own.empty() && !usage.sandboxes.contains(State::starting)) break;
    TRY(in_parallel(own.size(), service.gate.width(), [&](std::size_t at) {
      const Result<bool> moved = move_away(service, own[at].id);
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

Result<void> end_drain(Service& service) {
  const Turns::Turn turn = TRY(service.turns.take(kDrainTurn, 0s));
  service.node->draining = false;
  return {};
}

}  // namespace unclone::service
