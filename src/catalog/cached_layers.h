// The layers that later builds may start from. Each tenant has its own.
#pragma once

#include "catalog/sql/database.h"

namespace unclone::catalog {

struct CachedLayer {
  std::string tenant;
  /// Stands for all that went into the layer.
  std::string key;
  /// The last to use it. It goes when that is removed.
  std::string template_name;
  std::string digest;
  std::int64_t size = 0;
};

Result<void> put_cached_layer(Database& database, const CachedLayer& layer);
/// The digest under that tenant and key, if there is one. This counts as a use of it.
Result<std::optional<std::string>> use_cached_layer(Database& database, const CachedLayer& wanted);
Result<void> forget_cached_layer(Database& database, const CachedLayer& layer);

/// Forgets the tenant's least recently used until the rest fit. True if there were any.
Result<bool> trim_cached_layers(Database& database, const std::string& tenant, std::uint64_t room);
/// Forgets those that were last used before `time`, and returns the digests of the others.
Result<std::vector<std::string>> expire_cached_layers(Database& database, std::int64_t time);

}  // namespace unclone::catalog
