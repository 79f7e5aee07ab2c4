// What callers may read of the catalog. It does not check who asks.
#pragma once

#include "catalog/descendant_slots.h"
#include "catalog/lookup.h"
#include "catalog/shareables.h"
#include "catalog/templates.h"
#include "service/state/records.h"

namespace unclone::service {

struct Queries {
  Result<void> check_health() const { return database.change("SELECT 1 FROM migrations"); }
  Result<SandboxRecord> sandbox(const SandboxId& id) const {
    return catalog::get_sandbox(database, id);
  }
  Result<SandboxRecord> find_sandbox(const catalog::Seeker& seeker, std::string_view text) const {
    return catalog::find_sandbox(database, seeker, text);
  }
  Result<SandboxRecord> confirm_sandbox(const SandboxId& id, std::string_view text) const {
    return catalog::confirm_sandbox(database, id, text);
  }
  Result<std::vector<SandboxRecord>> sandboxes(const catalog::SandboxFilter& filter) const {
    return catalog::list_sandboxes(database, filter);
  }
  Result<catalog::Usage> usage(std::int64_t lease) const {
    return catalog::get_usage(database, lease);
  }
  Result<catalog::Usage> usage(const std::string& tenant) const {
    return catalog::get_usage(database, tenant);
  }
  Result<std::uint64_t> disk_usage(const std::string& tenant) const {
    return catalog::get_disk_usage(database, tenant);
  }
  Result<std::optional<SnapshotId>> last_checkpoint(const SandboxId& id) const {
    return catalog::last_checkpoint(database, id);
  }
  Result<SnapshotRecord> snapshot(const SnapshotId& id) const {
    return catalog::get_snapshot(database, id);
  }
  Result<SnapshotRecord> find_snapshot(
      std::string_view text, const std::function<bool(const SnapshotRecord&)>& counts) const {
    return catalog::find_snapshot(database, text, counts);
  }
  Result<std::vector<SnapshotRecord>> snapshots() const { return catalog::all_snapshots(database); }
  Result<std::vector<catalog::Ancestor>> lineage(const SnapshotId& id, std::int64_t most) const {
    return catalog::get_lineage(database, id, most);
  }
  Result<catalog::Space> space(const SandboxRecord& sandbox) const {
    return catalog::get_space(database, sandbox.tenant, sandbox.details.holding(), true);
  }
  Result<catalog::Space> space(const SnapshotRecord& snapshot) const {
    if (!snapshot.stored) return catalog::Space();
    // A park's shareables are held by its sandbox.
    const bool is_counted = snapshot.occasion == catalog::Occasion::checkpoint ||
                            snapshot.occasion == catalog::Occasion::park;
    return catalog::get_space(database, snapshot.tenant, snapshot.manifest.holding(), is_counted);
  }
  Result<std::optional<SnapshotRecord>> named_snapshot(const std::string& tenant,
                                                       const std::string& name) const {
    return catalog::find_named_snapshot(database, tenant, name);
  }
  Result<std::vector<std::string>> names_of_snapshot(const SnapshotId& id) const {
    return catalog::names_of_snapshot(database, id);
  }
  Result<std::vector<std::string>> descendants(const SnapshotId& id,
                                               const std::optional<std::string>& tenant) const {
    return catalog::descendant_slot_holders(database, id, tenant);
  }
  Result<std::optional<catalog::Template>> find_template(const std::string& tenant,
                                                         const std::string& name) const {
    return catalog::find_template(database, tenant, name);
  }
  Result<catalog::Template> build(const std::string& tenant, const std::string& name) const {
    return catalog::get_build(database, tenant, name);
  }
  Result<std::vector<catalog::Template>> builds(const std::string& tenant,
                                                const std::string& name) const {
    return catalog::find_builds(database, tenant, name);
  }
  /// Of each template, one of the builds that `may_see`.
  Result<std::vector<catalog::Template>> templates(
      const std::function<bool(const catalog::Template&)>& may_see) const {
    std::vector<catalog::Template> seen = TRY(builds());
    std::erase_if(seen, std::not_fn(may_see));
    return catalog::main_builds(std::move(seen));
  }
  Result<std::vector<catalog::Template>> builds() const { return catalog::all_builds(database); }

  catalog::Database& database;
};

}  // namespace unclone::service
