// How many of a tenant's checkpoints and sandboxes hold each delta and image. It is for quotas and
// for sizes alone: what may be removed is decided from the manifests.
#pragma once

#include <span>

#include "catalog/manifest.h"
#include "catalog/sql/database.h"

namespace unclone::catalog {

struct Space {
  /// What nothing else has.
  std::uint64_t alone = 0;
  std::uint64_t shared = 0;
};

/// The part of it that is not shareable.
std::uint64_t own_bytes(const Holding& holding);

/// For one holder, within the transaction that changes its record.
Result<void> change_shareables(Database& database, const std::string& tenant,
                               std::span<const Shareable> before, std::span<const Shareable> after);

/// Those of `shareables` that have at most so many holders.
Result<std::vector<Shareable>> held_by_at_most(Database& database, const std::string& tenant,
                                               std::span<const Shareable> shareables,
                                               std::int64_t holders);

/// `is_counted` says whether it is itself among the holders.
Result<Space> get_space(Database& database, const std::string& tenant, const Holding& holding,
                        bool is_counted);

}  // namespace unclone::catalog
