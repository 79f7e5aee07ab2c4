// One snapshot, with all that it stands on, as an encrypted file for another host.
#pragma once

#include "snapshots/repository.h"

namespace unclone::snapshots {

/// Returns the key that opens the file. One that holds a secret leaves only with `allow_secrets`.
Result<Secret> export_snapshot(Repository& repository, const catalog::SnapshotRecord& record,
                               const Fd& file, bool allow_secrets);

/// It becomes a checkpoint of `tenant`, with a new ID and the policy that it had. The file is
/// distrusted, and after a failure nothing of it is left. One that holds another tenant's secret
/// needs `allow_secrets`.
Result<catalog::SnapshotRecord> import_snapshot(Repository& repository, const Fd& file,
                                                const Secret& key, const std::string& tenant,
                                                bool allow_secrets);

/// The record that an imported snapshot gets: only what a checkpoint on this host can have.
Result<catalog::SnapshotRecord> record_for_import(const catalog::SnapshotRecord& foreign,
                                                  const std::string& tenant);

}  // namespace unclone::snapshots
