#include "store/chunks/chunk_index.h"

#include <algorithm>

#include "base/process/parallel.h"

namespace unclone::store {

Result<void> ChunkIndex::refresh(
    BackEnd& back_end, std::size_t lanes,
    const std::function<Result<Inventory>(const std::string& name)>& load) {
  const std::scoped_lock guard(refreshing_);
  std::set<std::string> unchanged;
  std::vector<Listed> changed;
  for (Listed& file : TRY(back_end.list(kManifests))) {
    if (!check_object_name(file.name)) continue;
    const auto known = objects_.find(file.name);
    if (known != objects_.end() && !file.version.empty() && known->second.version == file.version) {
      unchanged.insert(std::move(file.name));
    } else {
      changed.push_back(std::move(file));
    }
  }
  std::vector<Result<Inventory>> loaded(changed.size());
  TRY(in_parallel(changed.size(), lanes, [&](std::size_t i) -> Result<void> {
    loaded[i] = load(changed[i].name);
    if (loaded[i]) return {};
    const Error& error = loaded[i].error();
    if (error.fault == Fault::timeout || error.fault == Fault::interrupted) return Failure(error);
    return {};
  }));

  const std::scoped_lock lock(mutex_);
  std::erase_if(objects_, [&](const auto& entry) {
    if (unchanged.contains(entry.first)) return false;
    count(*entry.second.inventory, false);
    return true;
  });
  unreadable_.clear();
  for (std::size_t i = 0; i < changed.size(); ++i) {
    if (loaded[i]) {
      count(*loaded[i], true);
      objects_[changed[i].name] = {changed[i].version,
                                   std::make_shared<const Inventory>(*std::move(loaded[i]))};
    } else if (loaded[i].error().fault != Fault::not_found) {
      unreadable_.push_back(changed[i].name);
    }
  }
  return {};
}

void ChunkIndex::count(const Inventory& inventory, bool present) {
  std::vector<PackUse*> uses;
  uses.reserve(inventory.packs.size());
  for (const Pack& pack : inventory.packs)
    uses.push_back(&packs_.try_emplace(pack.name, PackUse{pack}).first->second);
  for (const Chunk& chunk : inventory.chunks) {
    PackUse* const use = uses.at(chunk.pack);
    const auto [first, last] = copies_.equal_range(chunk.name);
    const auto copy = std::find_if(first, last, [&](const auto& entry) {
      return entry.second.use == use && entry.second.stored == chunk.stored;
    });
    if (copy == last) {
      copies_.emplace(chunk.name, Copy{use, chunk.stored, 1});
      use->live_bytes += chunk.stored.length;
    } else if (present) {
      ++copy->second.users;
    } else if (--copy->second.users == 0) {
      copies_.erase(copy);
      use->live_bytes -= chunk.stored.length;
    }
  }
  for (const Pack& pack : inventory.packs) {
    const auto use = packs_.find(pack.name);
    if (use != packs_.end() && use->second.live_bytes == 0) packs_.erase(use);
  }
}

std::vector<Location> ChunkIndex::find(const std::string& chunk_name) const {
  const std::scoped_lock lock(mutex_);
  std::vector<Location> found;
  for (auto [copy, last] = copies_.equal_range(chunk_name); copy != last; ++copy) {
    found.push_back({copy->second.use->pack, copy->second.stored});
  }
  return found;
}

ChunkIndex::Census ChunkIndex::census() const {
  const std::scoped_lock lock(mutex_);
  Census all{.unreadable = unreadable_};
  for (const auto& [name, known] : objects_) all.objects.emplace(name, known.inventory);
  for (const auto& [name, use] : packs_) all.live_bytes.emplace(name, use.live_bytes);
  return all;
}

}  // namespace unclone::store
