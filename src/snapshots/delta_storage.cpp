#include "snapshots/delta_storage.h"

#include "snapshots/parts.h"

namespace unclone::snapshots {

Result<std::uint64_t> DeltaStorage::save(const std::shared_ptr<const delta::Delta>& delta,
                                         const std::string& tenant) {
  share({{delta}});
  if (TRY(store_.seems_whole(delta->id.text))) return 0;
  return store_.put(delta->id.text, tenant, "",
                    std::bind_front(write_delta_parts, std::cref(*delta)));
}

Result<delta::Stack> DeltaStorage::load(std::span<const catalog::ListedDelta> list,
                                        const delta::MakeDelta& make) {
  delta::Stack stack;
  for (const catalog::ListedDelta& listed : list) {
    std::shared_ptr<const delta::Delta> delta = in_use(listed.id);
    if (!delta)
      delta = TRY(read_delta_parts(TRY(get_needed(store_, listed.id.text)), listed.id, make));
    stack.deltas.push_back(std::move(delta));
  }
  share(stack);
  return stack;
}

void DeltaStorage::share(const delta::Stack& stack) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(known_, [](const auto& entry) { return entry.second.expired(); });
  for (const auto& delta : stack.deltas) known_.try_emplace(delta->id, delta);
}

std::shared_ptr<const delta::Delta> DeltaStorage::in_use(const DeltaId& id) {
  const std::scoped_lock lock(mutex_);
  const auto found = known_.find(id);
  return found == known_.end() ? nullptr : found->second.lock();
}

}  // namespace unclone::snapshots
