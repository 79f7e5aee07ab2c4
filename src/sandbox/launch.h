// The one way in which a snapshot becomes a sandbox.
//
// Create, fork, resume, rollback and the pool differ only in the request that they give it.
#pragma once

#include "sandbox/renewal.h"
#include "vm/factory.h"
#include "volume/folder.h"

namespace unclone::sandbox {

struct Launched {
  vm::Guest guest;
  catalog::RenewalRecord renewal;
};

struct LaunchRequest {
  /// What is renewed. The rest stays as it was captured.
  RenewalScope scope = RenewalScope::fresh();
  /// Nothing is renewed, not even the clock. Its connections are reset all the same.
  bool identical = false;
  /// Renewal does not depend on vmgenid. The audit turns it off to show that.
  bool signal_vmgenid = true;
  bool outlives_owner = false;
  /// Whose share of the cores it runs on.
  std::string tenant;
  /// For an owner that restores again and again: it takes a standby, and orders the next.
  bool use_standbys = false;
  /// The generation counter goes on from this, if the snapshot's is lower.
  std::uint64_t generation = 0;
  /// Empty for the snapshot's own, or else the host's.
  std::optional<net::Egress> egress;
  /// With an authority, the guest is made to trust it.
  std::shared_ptr<const net::Oversight> oversight;
  /// Of its writable disk. Empty for the snapshot's, which is also the least.
  std::optional<std::uint64_t> disk_size;
  std::vector<std::string> environment;
  std::vector<wire::SecretFile> secrets;
  /// All that it may mount. Those that its snapshot has besides are taken away.
  std::vector<volume::Mount> volumes;
  /// Leaves the workload frozen for a later `claim`, unless it has processes to restart.
  bool unclaimed = false;

  /// Hears of every renewal, failed ones too.
  std::function<void(const catalog::RenewalRecord&)> on_renewal;
  /// Once it is renewed. The launch may still fail after it, and be tried again.
  std::function<Result<void>(const Launched&)> before_claim;
  /// The launch's last step.
  std::function<Result<void>()> before_thaw;
};

/// All that comes before the thaw. A guest whose renewal fails or times out is destroyed, and the
/// launch is tried once more. After a failure no instruction of the workload has run.
Result<Launched> launch(vm::Factory& vms, const snapshots::Snapshot& snapshot,
                        const LaunchRequest& request);
/// Thaws the workload, and starts the processes that restart. After a failure the workload may have
/// run, so another try would be another descendant.
Result<void> let_run(vm::Guest& guest, const snapshots::Snapshot& snapshot,
                     const LaunchRequest& request);
/// The two together.
Result<Launched> launch_and_run(vm::Factory& vms, const snapshots::Snapshot& snapshot,
                                const LaunchRequest& request = {});

}  // namespace unclone::sandbox
