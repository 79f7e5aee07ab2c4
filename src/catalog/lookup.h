// Finding a sandbox or a snapshot by what people type for it.
#pragma once

#include "catalog/sandboxes.h"
#include "catalog/snapshots.h"

namespace unclone::catalog {

/// Refuses a name that could be taken for an ID. Else a command for a sandbox that is gone could
/// reach another, whose ID begins with that name.
Result<void> check_sandbox_name(std::string_view name);

struct Seeker {
  /// Names are looked up only among this tenant's sandboxes.
  std::string tenant;
  bool sees_all_tenants = false;
};

/// `text` is a name in any letter case, an ID, or the start of just one ID. The error for a sandbox
/// that has expired says when.
Result<SandboxRecord> find_sandbox(Database& database, const Seeker& seeker, std::string_view text);

/// The same, for one who sees only the sandbox `id`.
Result<SandboxRecord> confirm_sandbox(Database& database, const SandboxId& id,
                                      std::string_view text);

/// For a week, `find_sandbox` will say so.
Result<void> note_expiry(Database& database, const SandboxRecord& sandbox);

/// `text` is an ID, or the start of the ID of just one snapshot that `counts`.
Result<SnapshotRecord> find_snapshot(
    Database& database, std::string_view text,
    const std::function<bool(const SnapshotRecord&)>& counts = [](const auto&) { return true; });

}  // namespace unclone::catalog
