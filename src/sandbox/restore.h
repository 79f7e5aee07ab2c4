// The one way in which a snapshot becomes a sandbox.
#pragma once

#include "sandbox/guest.h"
#include "sandbox/host.h"
#include "sandbox/renewal.h"

namespace unclone::sandbox {

struct Restored {
  Guest guest;
  catalog::RenewalRecord renewal;
};

struct RestoreOptions {
  Novelty novelty = Novelty::fresh();
  /// Nothing is renewed, not even the clock. Its connections are reset all the same.
  bool identical = false;
  /// Renewal does not depend on vmgenid. The audit turns it off to show that.
  bool signal_vmgenid = true;
  bool outlives_owner = false;
  /// For an owner that restores again and again: it takes a standby, and orders the next.
  bool use_standbys = false;
  /// The generation counter goes on from this, if the snapshot's is lower.
  std::uint64_t generation = 0;
  /// Empty for the snapshot's own, or else the host's.
  std::optional<net::Egress> egress;
  std::vector<std::string> environment;
  std::vector<wire::SecretFile> secrets;
  /// Leaves the workload frozen for a later `claim`, unless it has processes to restart.
  bool unclaimed = false;

  /// Hears of every renewal, failed ones too.
  std::function<void(const catalog::RenewalRecord&)> on_renewal;
  /// Once it is renewed. The launch may still fail after it, and be tried again.
  std::function<Result<void>(const Restored&)> before_claim;
  /// The launch's last step.
  std::function<Result<void>()> before_thaw;
};

/// All that comes before the thaw. A guest whose renewal fails or times out is destroyed, and the
/// launch is tried once more. After a failure no instruction of the workload has run.
Result<Restored> launch(Host& host, const Snapshot& snapshot, const RestoreOptions& options);
/// Thaws the workload, and starts the processes that restart. After a failure the workload may have
/// run, so another try would be another descendant.
Result<void> let_run(Guest& guest, const Snapshot& snapshot, const RestoreOptions& options);
/// The two together.
Result<Restored> restore(Host& host, const Snapshot& snapshot, const RestoreOptions& options = {});

struct Revival {
  bool signal_vmgenid = true;
  bool advance_clocks = false;
  bool outlives_owner = false;
  bool use_standbys = false;
  /// False only for the benchmark's baseline.
  bool confined = true;
  /// The rules that its network is made for. Without them its network device is unplugged.
  std::optional<net::Egress> egress;
};

/// The VM alone, exactly as it was captured: a clone in every respect. Apart from `restore`, only
/// the controls of the audit and the benchmark use it.
Result<Guest> revive(Host& host, const Snapshot& snapshot, const Revival& revival);

}  // namespace unclone::sandbox
