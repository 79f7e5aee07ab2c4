// The catalog's records, as the API shows them.
#pragma once

#include "api/v1/call.h"
#include "catalog/snapshots.h"

namespace unclone::api::v1 {

/// As in a list, where its memory is the last sample.
Json sandbox_json(const Call& call, const catalog::SandboxRecord& sandbox);
/// With its access token, and the snapshots that it descends from, nearest first.
Result<Json> full_sandbox_json(const Call& call, const catalog::SandboxRecord& sandbox);
Result<Json> snapshot_json(const Call& call, const catalog::SnapshotRecord& snapshot);
/// Of a file.
std::string_view type_of(std::uint32_t mode);

/// What the caller should show its user after a start or a park, and after a checkpoint.
std::vector<std::string> warnings_of(const catalog::SandboxRecord& sandbox);
std::vector<std::string> warnings_of(const catalog::SnapshotRecord& checkpoint);
Json with_warnings(Json answer, const std::vector<std::string>& warnings);

/// The caller's own snapshots, and the bakes of public templates.
Result<std::vector<catalog::SnapshotRecord>> visible_snapshots(const Call& call);
Result<catalog::SnapshotRecord> visible_snapshot(const Call& call, std::string_view id);
/// The same, unless it is known only as an ancestor.
Result<catalog::SnapshotRecord> stored_snapshot(const Call& call, std::string_view id);

}  // namespace unclone::api::v1
