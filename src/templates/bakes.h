// The snapshots that a template's sandboxes start from.
//
// All clones of one bake share its kernel's and its processes' address-space layouts, which nothing
// can renew. So a template may have several bakes, each from a boot of its own, wear them out by
// age or by use, and keep each tenant's apart.
#pragma once

#include "catalog/snapshots.h"
#include "catalog/templates.h"
#include "snapshots/repository.h"
#include "vm/factory.h"

namespace unclone::templates {

/// The bakes of a template that serve one tenant, for this host's VMM, kernel and agent and in the
/// size that `built` has.
class Bakes {
 public:
  Bakes(snapshots::Repository& repository, vm::Factory& vms, catalog::Template built,
        const std::string& tenant);

  const catalog::Template& built() const { return built_; }
  /// Whose the bakes are.
  const std::string& owner() const { return tenant_.empty() ? built_.tenant : tenant_; }
  /// Two with the same key stand for the same bakes.
  std::string key() const;

  /// Those that are not worn out, least used first.
  Result<std::vector<catalog::SnapshotRecord>> usable() const;

  /// Whether there are too few, or one will soon be worn out.
  bool is_short(std::span<const catalog::SnapshotRecord> usable) const;

  /// The least used one, baked first if there is none.
  Result<catalog::SnapshotRecord> get() const;

  /// Bakes one if they are short.
  Result<void> replenish() const;

  /// Bakes and stores one, and leaves recording it to the caller, who keeps `pins` until then.
  Result<catalog::SnapshotRecord> bake(snapshots::Pins& pins) const;

 private:
  Result<std::string> name() const;
  double wear(const catalog::SnapshotRecord& record) const;
  Result<snapshots::Lock> lock_bakes() const;
  Result<catalog::SnapshotRecord> add() const;
  Result<void> retire_surplus() const;

  snapshots::Repository* repository_;
  vm::Factory* vms_;
  catalog::Template built_;
  /// Empty if all who may use the template share its bakes.
  std::string tenant_;
};

/// The edition of the guests' kernel and agent. A new kernel or agent makes a new bake.
Result<std::string> guest_software(const config::Settings& settings);

}  // namespace unclone::templates
