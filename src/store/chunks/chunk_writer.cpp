#include "store/chunks/chunk_writer.h"

#include <algorithm>

namespace unclone::store {

/// Hashing, compressing and encrypting run beside other batches. Only the step between them, which
/// gives each chunk its place, waits for its turn.
Result<std::vector<std::uint32_t>> ChunkWriter::add(std::size_t batch, std::span<Draft> chunks) {
  std::vector<Work> work(chunks.size());
  Result<void> prepared;
  for (std::size_t i = 0; prepared && i < chunks.size(); ++i)
    prepared = prepare(chunks[i], work[i]);

  std::vector<std::uint32_t> positions;
  const auto place_all = [&]() -> Result<void> {
    TRY(prepared);
    for (std::size_t i = 0; i < chunks.size(); ++i)
      positions.push_back(TRY(place(chunks[i], work[i])));
    return {};
  };
  {
    std::unique_lock lock(mutex_);
    turn_passed_.wait(lock, [&] { return turn_ == batch; });
    if (state_) state_ = place_all();
    ++turn_;
    turn_passed_.notify_all();
    TRY(state_);
  }

  for (std::size_t i = 0; i < chunks.size(); ++i) {
    if (work[i].room) TRY(seal_chunk(*chunks[i].identity, *work[i].packed, work[i].room->bytes));
  }
  return positions;
}

Result<void> ChunkWriter::prepare(Draft& chunk, Work& work) const {
  if (!chunk.identity) chunk.identity = identify_chunk(tenant_key_, chunk.pages);
  const auto is_usable = [&](const Location& copy) { return !marked_->contains(copy.pack.name); };
  if (std::ranges::none_of(vault_->index.find(chunk.identity->name), is_usable))
    work.packed = TRY(PackedChunk::of(chunk.pages));
  return {};
}

Result<std::uint32_t> ChunkWriter::place(const Draft& chunk, Work& work) {
  const auto& [name, key] = *chunk.identity;
  const auto [position, is_first] =
      positions_.try_emplace(name, static_cast<std::uint32_t>(positions_.size()));
  if (!is_first) return position->second;
  std::optional<Chunk> placed = work.packed ? std::nullopt : TRY(share(name));
  if (!placed) {
    // Not yet, if its copies have just been found lost.
    if (!work.packed) work.packed = TRY(PackedChunk::of(chunk.pages));
    work.room = TRY(own_packs_.reserve(work.packed->stored_size()));
    placed = Chunk{name, place_of(own_packs_.packs()[work.room->pack]), work.room->stored};
  }
  inventory_.chunks.push_back(*std::move(placed));
  chunk_keys_.push_back(key);
  return position->second;
}

Result<std::optional<Chunk>> ChunkWriter::share(const std::string& chunk_name) {
  for (const auto& [pack, stored] : vault_->index.find(chunk_name)) {
    if (marked_->contains(pack.name) || lost_packs_.contains(pack.name)) continue;
    // A pack may be lost or cut without any reader having noticed.
    if (pack_places_.contains(pack.name) ||
        TRY(vault_->back_end->size(kPacks + pack.name)) == pack.size) {
      return std::optional(Chunk{chunk_name, place_of(pack), stored});
    }
    lost_packs_.insert(pack.name);
  }
  return std::nullopt;
}

std::uint32_t ChunkWriter::place_of(const Pack& pack) {
  const auto [place, is_new] =
      pack_places_.try_emplace(pack.name, static_cast<std::uint32_t>(inventory_.packs.size()));
  if (is_new) inventory_.packs.push_back(pack);
  return place->second;
}

Result<std::uint64_t> ChunkWriter::finish() {
  TRY(own_packs_.finish());
  std::uint64_t written = 0;
  for (const Pack& pack : own_packs_.packs()) {
    inventory_.packs[place_of(pack)].size = pack.size;
    written += pack.size;
  }
  return written;
}

}  // namespace unclone::store
