// This process's lease, which a thread keeps renewing.
//
// A renewal holds for the lease's length from the moment at which it was sent. Others end a lease
// only after they have seen no renewal for twice as long. So no two clocks need agree on the time.
#pragma once

#include "catalog/leases.h"
#include "catalog/sql/postgres.h"

namespace unclone::fleet {

/// Milliseconds since this host booted. They go on while it is suspended.
std::int64_t uptime_ms();

class Lease {
 public:
  static Result<std::unique_ptr<Lease>> take(catalog::PostgresSettings settings,
                                             Milliseconds length);
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  /// A node's is left to run out, as its VMs may run on.
  ~Lease();

  std::int64_t fence() const { return fence_; }
  /// Between two renewals.
  Milliseconds period() const { return length_ / 5; }

  /// When the last renewal runs out, as `uptime_ms` counts.
  std::int64_t until() const { return until_; }
  /// Refuses while the last renewal has run out.
  Result<void> check() const;

  /// See catalog::become_node.
  Result<void> become_node(const std::string& home, const catalog::NodeTraits& traits);
  /// What the next renewals tell the other nodes.
  void report(catalog::NodeLoad load);

  /// Both are called on the lease's thread. The first also hears of the present renewal.
  struct Listener {
    std::function<void(std::int64_t until_uptime_ms)> renewed;
    /// The fleet has ended the lease.
    std::function<void()> ended;
  };
  void listen(Listener listener);

  /// It counts as run out from now on.
  void stop_renewing();
  /// Only for a holder that runs no sandbox.
  Result<void> give_up();

 private:
  Lease(catalog::PostgresSettings settings, Milliseconds length)
      : database_(std::move(settings)), length_(length) {}

  void renew();

  /// A connection of its own, which requests cannot take.
  catalog::Postgres database_;
  const Milliseconds length_;
  std::int64_t fence_ = 0;
  std::atomic<std::int64_t> until_ = 0;
  bool is_a_nodes_ = false;
  std::mutex mutex_;
  catalog::NodeLoad load_;
  Listener listener_;
  std::jthread thread_;
};

}  // namespace unclone::fleet
