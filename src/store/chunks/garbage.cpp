#include "store/chunks/garbage.h"

#include <algorithm>

#include "base/io/wait.h"
#include "base/process/parallel.h"
#include "base/text/text.h"
#include "store/manifest.h"
#include "store/survey.h"
#include "store/vault.h"

namespace unclone::store {
namespace {

using Census = ChunkIndex::Census;

/// A pack is left alone while its dead bytes are fewer than this, or than its live ones.
constexpr std::uint64_t kLeastWaste = 256 * kKiB;

struct Move {
  Pack to;
  /// By the offset in the old pack.
  std::map<std::uint64_t, Extent> chunks;
};
/// By the name of the old pack.
using Moves = std::map<std::string, Move>;

Result<void> remove_stray_keys(Vault& vault, const Census& census) {
  for (const Listed& key : TRY(vault.back_end->list(kKeys))) {
    const std::size_t dot = key.name.rfind('.');
    const std::string name = key.name.substr(0, dot);
    const std::string id = key.name.substr(dot + 1);
    if (dot == std::string::npos || !is_hex(id, kIdDigits) || !check_object_name(name)) continue;
    const auto object = census.objects.find(name);
    const bool needed = object == census.objects.end()
                            ? std::ranges::count(census.unreadable, name) > 0
                            : object->second->key_id == id;
    if (!needed) TRY(vault.back_end->remove(kKeys + key.name));
  }
  return {};
}

/// Returns the packs that are left.
Result<std::vector<Listed>> remove_dead_packs(Vault& vault, const Census& census,
                                              Collected& collected) {
  std::vector<Listed> live;
  std::vector<Listed> dead;
  std::erase_if(vault.spared, [](const auto& entry) { return entry.second.passed(); });
  for (Listed& pack : TRY(vault.back_end->list(kPacks))) {
    if (is_pack_name(pack.name) && !vault.spared.contains(pack.name))
      (census.live_bytes.contains(pack.name) ? live : dead).push_back(std::move(pack));
  }
  if (dead.empty()) return live;
  TRY(vault.back_end->remove(kStamp));
  TRY(in_parallel(dead.size(), vault.lanes,
                  [&](std::size_t i) { return vault.back_end->remove(kPacks + dead[i].name); }));
  // The disk may be full, and the next `put` writes one too.
  best_effort(renew_stamp(vault));
  collected.packs_removed += dead.size();
  for (const Listed& pack : dead) collected.bytes_freed += pack.size;
  return live;
}

/// Copies the chunks as they are, so it needs none of their keys.
Result<void> copy_live_chunks(Vault& vault, const std::string& from, Move& move) {
  const std::string old = TRY(vault.back_end->read(kPacks + from, std::nullopt));
  std::string packed;
  for (auto& [offset, stored] : move.chunks) {
    if (stored.end() > old.size()) return fail(Fault::damaged, "pack {} is truncated", from);
    stored.offset = packed.size();
    packed.append(old, offset, stored.length);
  }
  move.to = {random_id() + "/0", packed.size()};
  TRY(vault.back_end->write(kPacks + move.to.name, packed));
  // The old copy is about to go, and nothing else would notice bytes spoilt on the way.
  if (TRY(vault.back_end->read(kPacks + from, std::nullopt)) != old)
    return fail(Fault::damaged, "pack {} is unsteady", from);
  return {};
}

Result<void> repoint(Vault& vault, const std::string& name, const Moves& moves) {
  Manifest manifest = TRY(load_manifest(vault, name));
  Inventory& inventory = manifest.inventory;
  for (Chunk& chunk : inventory.chunks) {
    const auto move = moves.find(inventory.packs.at(chunk.pack).name);
    if (move == moves.end()) continue;
    const auto position = move->second.chunks.find(chunk.stored.offset);
    if (position == move->second.chunks.end())
      return fail(Fault::conflict, "{} changed during a collection", name);
    chunk.stored = position->second;
  }
  for (Pack& pack : inventory.packs) {
    if (const auto move = moves.find(pack.name); move != moves.end()) pack = move->second.to;
  }
  const std::string key = key_path(name, inventory.key_id);
  if (!TRY(vault.back_end->size(key))) return {};
  TRY(save_manifest(vault, name, manifest));
  // A removal that ran meanwhile must not be undone.
  if (!TRY(vault.back_end->size(key))) return vault.back_end->remove(kManifests + name);
  return {};
}

void spare_both_copies(Vault& vault, const Moves& moves) {
  for (const auto& [from, move] : moves) {
    for (const std::string& pack : {from, move.to.name}) vault.spared.insert_or_assign(pack, 1h);
  }
}

/// A failure here only leaves waste: an old pack stays for as long as any manifest names it.
/// Returns the bytes written.
std::uint64_t compact(Vault& vault, const Census& census, Moves& moves) {
  for (const auto& [name, inventory] : census.objects) {
    for (const Chunk& chunk : inventory->chunks) {
      const auto move = moves.find(inventory->packs.at(chunk.pack).name);
      if (move != moves.end()) move->second.chunks.emplace(chunk.stored.offset, chunk.stored);
    }
  }
  std::uint64_t written = 0;
  bool stopped = false;
  for (auto move = moves.begin(); move != moves.end();) {
    Result<void> copied = stopped ? Failure(Error{}) : check_interrupted();
    if (copied) copied = copy_live_chunks(vault, move->first, move->second);
    stopped = !copied && copied.error().fault != Fault::damaged;
    if (copied) written += move->second.to.size;
    move = copied ? std::next(move) : moves.erase(move);
  }
  for (const auto& [name, inventory] : census.objects) {
    if (std::ranges::none_of(inventory->packs,
                             [&](const Pack& pack) { return moves.contains(pack.name); }))
      continue;
    const Result<void> done = repoint(vault, name, moves);
    if (done) continue;
    spare_both_copies(vault, moves);
    if (done.error().fault == Fault::timeout) break;
  }
  return written;
}

}  // namespace

Result<Collected> collect(Vault& vault) {
  TRY(vault.back_end->sweep());
  Census census = TRY(refresh_index(vault));
  Collected collected{.unreadable = census.unreadable};
  TRY(remove_stray_keys(vault, census));
  if (!census.unreadable.empty()) return collected;
  const std::vector<Listed> packs = TRY(remove_dead_packs(vault, census, collected));
  for (const Listed& mark : TRY(vault.back_end->list(kMarks))) {
    if (is_pack_name(mark.name) && !census.live_bytes.contains(mark.name))
      TRY(vault.back_end->remove(kMarks + mark.name));
  }

  Moves moves;
  for (const Listed& pack : packs) {
    const std::uint64_t live = census.live_bytes.at(pack.name);
    if (pack.size > live + std::max(live, kLeastWaste)) moves.try_emplace(pack.name);
  }
  if (moves.empty()) return collected;
  // A copy would carry the damage, but not the mark.
  for (const std::string& marked : TRY(vault.marks.all())) moves.erase(marked);
  const std::uint64_t written = compact(vault, census, moves);
  census = TRY(refresh_index(vault));
  collected.unreadable = census.unreadable;
  if (census.unreadable.empty()) TRY(remove_dead_packs(vault, census, collected));
  collected.packs_compacted = moves.size();
  collected.bytes_freed -= std::min(collected.bytes_freed, written);
  return collected;
}

}  // namespace unclone::store
