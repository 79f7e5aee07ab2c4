// A small state with a value of its own in every stored field, so that no two can trade places
// unseen. The homes in tests/stored hold it: a value here must never change.
#pragma once

#include "catalog/credentials.h"
#include "catalog/snapshots.h"
#include "catalog/templates.h"
#include "service/state/vault.h"

namespace unclone::sample {

std::string layer();
std::string layer_digest();
// Each of these is as a home of that catalog's `version` holds it.
catalog::Template built_template(std::size_t version);
/// A bake, a checkpoint of its clone, and that clone's park.
std::vector<catalog::SnapshotRecord> snapshot_records(std::size_t version);
snapshots::Snapshot snapshot(const catalog::SnapshotRecord& record, std::size_t version);
/// Without its sealed vault.
catalog::SandboxRecord parked_sandbox(std::size_t version);
service::Vault vault(std::size_t version);
/// From catalog 6 on. Without its sealed value.
catalog::CredentialRecord credential();

}  // namespace unclone::sample
