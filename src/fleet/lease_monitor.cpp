#include "fleet/lease_monitor.h"

#include <ranges>

#include "base/process/repeating.h"

namespace unclone::fleet {

void LeaseMonitor::start(Milliseconds period) {
  thread_ = repeat(period, [this] {
    if (look()) end_silent_leases();
  });
}

void LeaseMonitor::on_node_lost(LossListener listener) {
  const std::scoped_lock lock(listening_);
  listener_ = std::move(listener);
}

Result<void> LeaseMonitor::look() {
  const std::scoped_lock one_at_a_time(looking_);
  Result<std::vector<catalog::LeaseRecord>> leases = catalog::all_leases(*database_);
  const Clock::time_point now = Clock::now();
  const std::scoped_lock lock(mutex_);
  if (!leases) {
    last_look_.reset();
    return Failure(leases.error());
  }
  // Silence counts only while the database is known to take renewals, so no outage ends a lease.
  const bool was_up = was_up_until(now, *leases);
  last_look_ = now;
  std::map<std::int64_t, Sighting> seen;
  for (catalog::LeaseRecord& lease : *leases) {
    const Milliseconds length(lease.length_ms);
    const auto known = sightings_.find(lease.fence);
    const bool silent = known != sightings_.end() && known->second.node.beat == lease.beat &&
                        (was_up || lease.fence == own_);
    Sighting& sighting = seen[lease.fence];
    if (!silent) {
      sighting = {{std::move(lease)}, now};
      continue;
    }
    sighting = std::move(known->second);
    sighting.node.traits = std::move(lease.traits);
    if (now - sighting.silent_since > length) sighting.node.alive = false;
  }
  sightings_ = std::move(seen);
  return {};
}

/// One that answers may still take no writes, as a standby or on a full disk.
bool LeaseMonitor::was_up_until(Clock::time_point now,
                                std::span<const catalog::LeaseRecord> leases) const {
  const auto before = sightings_.find(own_);
  const auto own = std::ranges::find(leases, own_, &catalog::LeaseRecord::fence);
  if (!last_look_ || before == sightings_.end() || own == leases.end()) return false;
  const Clock::time_point renewed =
      own->beat == before->second.node.beat ? before->second.silent_since : *last_look_;
  return now - renewed < Milliseconds(own->length_ms) * 3 / 4;
}

void LeaseMonitor::end_silent_leases() {
  const std::scoped_lock listening(listening_);
  std::unique_lock lock(mutex_);
  std::vector<Node> silent;
  for (const auto& [fence, sighting] : sightings_) {
    const Node& node = sighting.node;
    if (fence != own_ && last_look_ && (listener_ || node.traits.name.empty()) &&
        *last_look_ - sighting.silent_since > 2 * Milliseconds(node.length_ms)) {
      silent.push_back(node);
    }
  }
  lock.unlock();
  for (const Node& node : silent) {
    const auto affected = catalog::end_lease(*database_, node);
    if (affected && !affected->empty() && listener_) listener_(node, *affected);
  }
}

std::vector<Node> LeaseMonitor::nodes() {
  const std::scoped_lock lock(mutex_);
  std::vector<Node> nodes;
  for (const auto& [fence, sighting] : sightings_) {
    if (!sighting.node.traits.name.empty()) nodes.push_back(sighting.node);
  }
  return nodes;
}

Result<std::optional<Node>> LeaseMonitor::find(const std::function<bool(const Node&)>& is_it) {
  const auto newest = [&]() -> std::optional<Node> {
    const std::scoped_lock lock(mutex_);
    for (const Sighting& seen : sightings_ | std::views::values | std::views::reverse) {
      if (!seen.node.traits.name.empty() && is_it(seen.node)) return seen.node;
    }
    return std::nullopt;
  };
  if (std::optional<Node> known = newest(); known && known->alive) return known;
  TRY(look());
  return newest();
}

void LeaseMonitor::note_unreachable(std::int64_t fence) {
  const std::scoped_lock lock(mutex_);
  if (const auto known = sightings_.find(fence); known != sightings_.end())
    known->second.node.alive = false;
}

void LeaseMonitor::note_memory_taken(std::int64_t fence, std::uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (const auto known = sightings_.find(fence); known != sightings_.end()) {
    std::uint64_t& free = known->second.node.load.free_memory;
    free -= std::min(free, bytes);
  }
}

}  // namespace unclone::fleet
