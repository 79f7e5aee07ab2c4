// The limits that the operator has set for each tenant.
#pragma once

#include "catalog/sandboxes.h"
#include "config/config.h"
#include "service/capacity/disk_sharing.h"

namespace unclone::service {

struct Quotas {
  /// Refuses if the tenant's quota has no room for that many more sandboxes, and that much more
  /// memory and disk. It binds only inside the transaction that adds them.
  Result<void> check(const std::string& tenant, std::int64_t sandboxes, std::uint64_t memory,
                     std::optional<std::uint64_t> disk = {}) const;
  /// The same for that many new sandboxes, each with that memory and holding.
  Result<void> check_new(const std::string& tenant, std::size_t count, std::uint64_t memory,
                         const catalog::Holding& each) const;
  Result<void> check_checkpoints(const std::string& tenant, std::int64_t more) const;

  const config::Config& config;
  catalog::Database& database;
  const DiskSharing& disks;
};

}  // namespace unclone::service
