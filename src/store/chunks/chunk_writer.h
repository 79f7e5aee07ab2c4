// The chunks of one `put`: found among those that are stored, or sealed into new packs.
#pragma once

#include <deque>
#include <future>
#include <span>

#include "store/chunks/chunk.h"
#include "store/vault.h"

namespace unclone::store {

/// For one thread at a time. Its packs are removed when it is dropped, unless they are kept.
class ChunkWriter {
 public:
  /// Chunks in the packs `shunned` are stored anew.
  ChunkWriter(Vault& vault, Secret tenant_key, std::set<std::string> shunned)
      : vault_(&vault), tenant_key_(std::move(tenant_key)), shunned_(std::move(shunned)) {}
  ChunkWriter(const ChunkWriter&) = delete;
  ChunkWriter& operator=(const ChunkWriter&) = delete;
  ~ChunkWriter();

  /// Returns each chunk's place in the inventory.
  Result<std::vector<std::uint32_t>> add(std::span<const std::string_view> chunks);
  /// Makes the packs durable, and returns their total size.
  Result<std::uint64_t> finish();
  void keep() { own_packs_.clear(); }

  const Inventory& inventory() const { return inventory_; }
  const std::vector<Secret>& chunk_keys() const { return chunk_keys_; }

 private:
  /// Where a usable copy of the chunk is stored already.
  Result<std::optional<Chunk>> share(const std::string& chunk_name);
  Result<void> append(Chunk& chunk, std::string_view stored);
  Result<void> close_pack();
  Result<void> await_uploads(std::size_t most_left);

  Vault* vault_;
  Secret tenant_key_;
  std::set<std::string> shunned_;
  Inventory inventory_{.key_id = random_id()};
  std::vector<Secret> chunk_keys_;
  std::unordered_map<std::string, std::uint32_t> positions_;
  std::map<std::string, std::uint32_t> shared_packs_;
  /// Places in the inventory. The last is still open if `open_pack_` has anything in it.
  std::vector<std::uint32_t> own_packs_;
  std::string open_pack_;
  std::uint64_t written_ = 0;
  std::deque<std::future<Result<void>>> uploads_;
};

}  // namespace unclone::store
