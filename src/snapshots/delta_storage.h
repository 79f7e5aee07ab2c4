// Deltas at rest in the store, and those that are in use on this host.
#pragma once

#include <map>
#include <mutex>

#include "catalog/manifest.h"
#include "delta/merge.h"
#include "store/store.h"

namespace unclone::snapshots {

/// Any thread may use it.
class DeltaStorage {
 public:
  explicit DeltaStorage(store::Store store) : store_(std::move(store)) {}

  /// Stores it unless it is stored already. Returns the bytes written.
  Result<std::uint64_t> save(const std::shared_ptr<const delta::Delta>& delta,
                             const std::string& tenant);
  /// Reads only those that are not in use.
  Result<delta::Stack> load(std::span<const catalog::ListedDelta> list,
                            const delta::MakeDelta& make);
  /// Makes known deltas that came by another way.
  void share(const delta::Stack& stack);

 private:
  std::shared_ptr<const delta::Delta> in_use(const DeltaId& id);

  store::Store store_;
  std::mutex mutex_;
  std::map<DeltaId, std::weak_ptr<const delta::Delta>> known_;
};

}  // namespace unclone::snapshots
