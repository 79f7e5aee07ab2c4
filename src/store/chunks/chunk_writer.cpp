#include "store/chunks/chunk_writer.h"

#include <algorithm>

#include "base/process/parallel.h"

namespace unclone::store {

ChunkWriter::~ChunkWriter() {
  uploads_.clear();
  for (const std::uint32_t pack : own_packs_) {
    // Each try at a back end that is down is slow. A collection takes what is left.
    if (!vault_->back_end->remove(kPacks + inventory_.packs[pack].name)) break;
  }
}

Result<std::vector<std::uint32_t>> ChunkWriter::add(std::span<const std::string_view> chunks) {
  std::vector<ChunkIdentity> identities(chunks.size());
  std::vector<std::string> sealed(chunks.size());
  const auto seal = [&](std::size_t i) -> Result<void> {
    if (sealed[i].empty()) sealed[i] = TRY(seal_chunk(identities[i], chunks[i]));
    return {};
  };
  const auto may_be_stored = [&](const std::string& name) {
    const auto is_usable = [&](const auto& copy) { return !shunned_.contains(copy.pack.name); };
    return positions_.contains(name) || std::ranges::any_of(vault_->index.find(name), is_usable);
  };
  // One that is new is sealed at once, while its pages are in the processor's cache.
  TRY(in_parallel(chunks.size(), chunk_threads(), [&](std::size_t i) {
    identities[i] = identify_chunk(tenant_key_, chunks[i]);
    return may_be_stored(identities[i].name) ? Result<void>() : seal(i);
  }));

  std::vector<std::uint32_t> positions;
  for (std::size_t i = 0; i < chunks.size(); ++i) {
    const ChunkIdentity& identity = identities[i];
    const auto [position, is_first] =
        positions_.try_emplace(identity.name, static_cast<std::uint32_t>(positions_.size()));
    positions.push_back(position->second);
    if (!is_first) continue;
    const std::optional<Chunk> shared = TRY(share(identity.name));
    inventory_.chunks.push_back(shared.value_or(Chunk{identity.name}));
    chunk_keys_.push_back(identity.key);
    if (shared) continue;
    TRY(seal(i));  // Not yet, if its copies have just been found lost.
    TRY(append(inventory_.chunks.back(), sealed[i]));
  }
  return positions;
}

Result<std::optional<Chunk>> ChunkWriter::share(const std::string& chunk_name) {
  for (const auto& [pack, stored] : vault_->index.find(chunk_name)) {
    if (shunned_.contains(pack.name)) continue;
    if (!shared_packs_.contains(pack.name)) {
      // A pack may be lost or cut without any reader having noticed.
      if (TRY(vault_->back_end->size(kPacks + pack.name)) != pack.size) {
        shunned_.insert(pack.name);
        continue;
      }
      shared_packs_[pack.name] = static_cast<std::uint32_t>(inventory_.packs.size());
      inventory_.packs.push_back(pack);
    }
    return std::optional(Chunk{chunk_name, shared_packs_[pack.name], stored});
  }
  return std::nullopt;
}

Result<void> ChunkWriter::append(Chunk& chunk, std::string_view stored) {
  if (open_pack_.size() + stored.size() > kPackSize) TRY(close_pack());
  if (open_pack_.empty()) {
    open_pack_.reserve(kPackSize);
    inventory_.packs.push_back({fmt::format("{}/{}", inventory_.key_id, own_packs_.size())});
    own_packs_.push_back(static_cast<std::uint32_t>(inventory_.packs.size() - 1));
  }
  chunk.pack = own_packs_.back();
  chunk.stored = {open_pack_.size(), stored.size()};
  open_pack_ += stored;
  return {};
}

Result<void> ChunkWriter::close_pack() {
  constexpr std::size_t kUploadsAtOnce = 4;
  if (open_pack_.empty()) return {};
  TRY(await_uploads(kUploadsAtOnce - 1));
  Pack& pack = inventory_.packs[own_packs_.back()];
  pack.size = open_pack_.size();
  written_ += pack.size;
  uploads_.push_back(std::async(
      std::launch::async, [this, path = kPacks + pack.name, bytes = std::exchange(open_pack_, {})] {
        return vault_->back_end->write(path, bytes);
      }));
  return {};
}

Result<void> ChunkWriter::await_uploads(std::size_t most_left) {
  while (uploads_.size() > most_left) {
    Result<void> uploaded = uploads_.front().get();
    uploads_.pop_front();
    if (!uploaded) return uploaded;
  }
  return {};
}

Result<std::uint64_t> ChunkWriter::finish() {
  TRY(close_pack());
  TRY(await_uploads(0));
  return written_;
}

}  // namespace unclone::store
