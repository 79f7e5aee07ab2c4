#include "store/chunks/chunk_index.h"

#include <algorithm>

#include "base/process/parallel.h"

namespace unclone::store {

Result<ChunkIndex::Census> ChunkIndex::refresh(BackEnd& back_end, std::size_t lanes,
                                               const Load& load) {
  const std::scoped_lock guard(refreshing_);
  std::map<std::string, Known> present;
  std::vector<Listed> changed;
  for (Listed& file : TRY(back_end.list(kManifests))) {
    if (!check_object_name(file.name)) continue;
    std::optional<Known> known = find_object(file.name);
    if (known && !known->is_own && !file.version.empty() && known->version == file.version) {
      present.emplace(std::move(file.name), *std::move(known));
    } else if (load) {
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
  Census census;
  for (std::size_t i = 0; i < changed.size(); ++i) {
    if (loaded[i]) {
      present[changed[i].name] = {changed[i].version,
                                  std::make_shared<const Inventory>(*std::move(loaded[i]))};
    } else if (loaded[i].error().fault != Fault::not_found) {
      census.unreadable.push_back(changed[i].name);
    }
  }

  // In one step, so that nothing which is noted meanwhile gets into the census.
  const std::scoped_lock lock(mutex_);
  std::erase_if(objects_, [&](const auto& entry) {
    if (present.contains(entry.first)) return false;
    count(*entry.second.inventory, false);
    return true;
  });
  for (auto& [name, known] : present) {
    census.objects.emplace(name, known.inventory);
    replace(name, std::move(known));
  }
  for (const auto& [name, use] : packs_) census.live_bytes.emplace(name, use.live_bytes);
  return census;
}

void ChunkIndex::replace(const std::string& name, Known known) {
  Known& old = objects_[name];
  if (old.inventory != known.inventory && (!old.inventory || *old.inventory != *known.inventory)) {
    if (old.inventory) count(*old.inventory, false);
    count(*known.inventory, true);
  }
  old = std::move(known);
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

std::size_t ChunkIndex::object_count() const {
  const std::scoped_lock lock(mutex_);
  return objects_.size();
}

std::optional<ChunkIndex::Known> ChunkIndex::find_object(const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  const auto found = objects_.find(name);
  return found == objects_.end() ? std::nullopt : std::optional(found->second);
}

void ChunkIndex::note(const std::string& name, Known known) {
  const std::scoped_lock lock(mutex_);
  replace(name, std::move(known));
}

void ChunkIndex::forget(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  if (const auto gone = objects_.extract(name)) count(*gone.mapped().inventory, false);
}

}  // namespace unclone::store
