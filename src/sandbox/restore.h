// The one way in which a snapshot becomes a sandbox.
#pragma once

#include "sandbox/guest.h"
#include "sandbox/host.h"
#include "sandbox/renewal.h"

namespace unclone::sandbox {

struct RestoreOptions {
  /// The machine that the guest becomes. Empty to keep the identity that was captured.
  std::optional<SandboxId> new_identity = SandboxId::random();
  std::vector<std::string> environment;
  /// Renewal does not depend on vmgenid. The audit turns it off to show that.
  bool signal_vmgenid = true;
};

struct Restored {
  Guest guest;
  RenewalReport renewal;
};

/// A guest whose renewal fails or times out is destroyed, and the restore is tried once more.
Result<Restored> restore(Host& host, const Snapshot& snapshot, const RestoreOptions& options = {});

/// The VM alone, exactly as it was captured: a clone in every respect. Apart from `restore`, only
/// the controls of the audit and the benchmark use it.
Result<Guest> revive(Host& host, const Snapshot& snapshot, bool signal_vmgenid);

}  // namespace unclone::sandbox
