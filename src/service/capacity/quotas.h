// The limits that the operator has set for each tenant.
#pragma once

#include "config/config.h"

namespace unclone::service {

struct Quotas {
  /// Refuses if the tenant's quota has no room for that many more sandboxes, and that much more
  /// memory and disk. It binds only inside the transaction that adds them.
  Result<void> check(const std::string& tenant, std::int64_t sandboxes, std::uint64_t memory,
                     std::optional<std::uint64_t> disk = {}) const;
  Result<void> check_checkpoints(const std::string& tenant, std::int64_t more) const;

  const config::Config& config;
  catalog::Database& database;
};

}  // namespace unclone::service
