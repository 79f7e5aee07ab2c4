// The chunks of one `put`: found among those that are stored, or sealed into new packs.
#pragma once

#include <condition_variable>
#include <span>

#include "store/chunks/chunk.h"
#include "store/chunks/pack_writer.h"
#include "store/vault.h"

namespace unclone::store {

/// Its packs are removed when it is dropped, unless they are kept.
class ChunkWriter {
 public:
  struct Draft {
    std::string_view pages;
    /// Mostly it is yet to be found.
    std::optional<ChunkIdentity> identity;
  };

  /// Chunks in the packs `marked` are stored anew.
  ChunkWriter(Vault& vault, Secret tenant_key, const std::set<std::string>& marked, bool is_bulk)
      : vault_(&vault),
        tenant_key_(std::move(tenant_key)),
        marked_(&marked),
        own_packs_(*vault.back_end, inventory_.key_id, is_bulk) {}

  /// Returns each chunk's place in the inventory. Several threads may each add a batch, which is
  /// smaller than a pack. Batches are numbered from 0, without gaps, and lie in that order.
  Result<std::vector<std::uint32_t>> add(std::size_t batch, std::span<Draft> chunks);
  /// Makes the packs durable, and returns their total size.
  Result<std::uint64_t> finish();
  void keep() { own_packs_.keep(); }

  const Inventory& inventory() const { return inventory_; }
  std::vector<Secret> take_chunk_keys() { return std::move(chunk_keys_); }

 private:
  struct Work {
    std::optional<PackedChunk> packed;
    /// Only if it is new.
    std::optional<PackWriter::Room> room;
  };

  Result<void> prepare(Draft& chunk, Work& work) const;
  Result<std::uint32_t> place(const Draft& chunk, Work& work);
  /// Where a usable copy of the chunk is stored already.
  Result<std::optional<Chunk>> share(const std::string& chunk_name);
  std::uint32_t place_of(const Pack& pack);

  Vault* vault_;
  const Secret tenant_key_;
  const std::set<std::string>* marked_;

  /// Guards all below.
  std::mutex mutex_;
  std::condition_variable turn_passed_;
  std::size_t turn_ = 0;
  Result<void> state_;
  Inventory inventory_{.key_id = random_id()};
  std::vector<Secret> chunk_keys_;
  std::unordered_map<std::string, std::uint32_t> positions_;
  std::map<std::string, std::uint32_t> pack_places_;
  std::set<std::string> lost_packs_;
  PackWriter own_packs_;
};

}  // namespace unclone::store
