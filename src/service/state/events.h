// What the daemon does, as a stream that callers follow. Each event is also logged and counted.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <mutex>

#include "base/deadline.h"
#include "base/id.h"
#include "base/io/file.h"
#include "service/state/instance.h"
#include "service/state/metrics.h"
#include "service/state/records.h"

namespace unclone::service {

struct Event {
  /// capture, restore, renewal, policy, admission, state, damage, expiry, volume, egress or
  /// credential.
  std::string type;
  std::string tenant;
  SandboxId sandbox;
  SnapshotId snapshot;
  bool ok = true;
  std::string detail;
  std::optional<Clock::duration> took;
  /// Set when it is published.
  std::uint64_t id = 0;
  std::int64_t time = 0;

  /// Makes this the event of a failure, if `result` is one. What a guest's console said is left
  /// out.
  template <class T>
  Event of(const Result<T>& result) && {
    if (!result) {
      ok = false;
      detail += (detail.empty() ? "" : ": ") + first_line(result.error().message);
    }
    return std::move(*this);
  }
};

/// One line of JSON, without its line break.
std::string to_json(const Event& event);

class Events {
 public:
  static constexpr std::size_t kKept = 10'000;
  using Listener = std::function<void(const Event&)>;

  Events(Metrics& metrics, Listener log) : metrics_(&metrics), log_(std::move(log)) {}

  void publish(Event event);
  /// Publishes what a snapshot's policy decided about a sandbox, if `outcome` is a decision of it.
  Result<void> tell_policy(const SandboxRecord& sandbox, const SnapshotId& snapshot,
                           Result<void> outcome);
  void tell_renewal(const SandboxRecord& sandbox, const SnapshotId& snapshot,
                    const catalog::RenewalRecord& renewal);
  void tell_state(const SandboxRecord& sandbox, std::string detail, bool ok = true);

  /// Some of the kept events after number `id`, in order.
  std::vector<Event> after(std::uint64_t id);
  /// Calls `wake` once, when there is an event after `id`. `waiter` is any address that is unique.
  void await(const void* waiter, std::uint64_t id, std::function<void()> wake);
  void cancel(const void* waiter);

  /// For a node. From now on what is published is kept only once it has come back from the fleet,
  /// with its number.
  void share() { is_shared_ = true; }
  /// The oldest of those that the fleet lacks.
  std::vector<Event> unsent();
  void note_sent(std::size_t count);
  void receive(Event event);
  std::uint64_t last_id();
  bool has_waiters();

 private:
  void keep(Event event, std::unique_lock<std::mutex> lock);

  Metrics* metrics_;
  Listener log_;
  std::mutex mutex_;
  std::uint64_t last_id_ = 0;
  std::deque<Event> kept_;
  std::atomic<bool> is_shared_ = false;
  std::deque<Event> unsent_;
  std::map<const void*, std::function<void()>> waiters_;
};

}  // namespace unclone::service
