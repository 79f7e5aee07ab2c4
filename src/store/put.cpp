#include "store/put.h"

#include "store/chunks/chunker.h"
#include "store/manifest.h"
#include "store/vault.h"

namespace unclone::store {
namespace {

/// Looking at one more manifest takes less time than storing that many bytes.
bool is_worth_a_refresh(const Vault& vault, const Hints& hints) {
  return !hints.size || *hints.size > std::max(16 * kMiB, vault.index.object_count() * 64 * kKiB);
}

KnownChunks open_sources(const std::shared_ptr<Vault>& vault, const Survey& survey,
                         const Hints& hints, const Secret& tenant_key) {
  KnownChunks known;
  for (const Source& source : hints.sources) {
    if (!object_seems_whole(*vault, survey, source.object).value_or(false)) continue;
    if (const Result<ObjectReader> reader = ObjectReader::open(vault, source.object))
      best_effort(known.add(source, *reader, tenant_key));
  }
  return known;
}

/// Takes back an object whose manifest may or may not have been written. False if the manifest may
/// still be there, and so needs its packs.
bool withdraw(Vault& vault, const std::string& name, const std::string& key_id) {
  const Result<Manifest> present = load_manifest(vault, name);
  // Another process may have found it by now, and built on it. It is whole, and a sweep takes it.
  if (present
          ? present->inventory.key_id == key_id
          : present.error().fault != Fault::not_found && present.error().fault != Fault::damaged)
    return false;
  best_effort(vault.back_end->remove(key_path(name, key_id)));
  return true;
}

void note_stored(Vault& vault, const std::string& name, Inventory inventory) {
  ChunkIndex::Known known{.inventory = std::make_shared<const Inventory>(std::move(inventory)),
                          .is_own = true,
                          .trusted_until = vault.trust};
  if (vault.trust == 0s) {
    const Result<std::optional<Listed>> file = vault.back_end->look(kManifests + name);
    if (file && *file) known.version = (*file)->version;
  }
  vault.index.note(name, std::move(known));
}

}  // namespace

Result<std::uint64_t> put_object(const std::shared_ptr<Vault>& vault, const Survey& survey,
                                 const NewObject& object) {
  constexpr std::uint64_t kBulk = 256 * kMiB;
  const std::string& name = object.name;
  TRY(check_object_name(name));
  if (is_worth_a_refresh(*vault, object.hints)) TRY(refresh_index(*vault));
  const Secret tenant_key = vault->key_for("tenant", object.tenant);
  const KnownChunks known = open_sources(vault, survey, object.hints, tenant_key);
  ChunkWriter chunk_writer(*vault, tenant_key, survey.marked, object.hints.size >= kBulk);
  Chunker chunker(chunk_writer, known);
  TRY(object.fill(chunker));
  std::vector<Part> parts = TRY(chunker.finish());

  // The key is written beside the last packs. After a failure, a collection takes it.
  const std::string key_id = chunk_writer.inventory().key_id;
  const Secret key = Secret::random(kKeySize);
  std::future<Result<std::uint64_t>> key_saved =
      std::async(std::launch::async, [&] { return save_object_key(*vault, name, key_id, key); });
  std::uint64_t written = TRY(chunk_writer.finish());
  written += TRY(key_saved.get());

  Manifest manifest{chunk_writer.inventory()};
  TRY(lock_contents(
      key, name, {object.description, std::move(parts), chunk_writer.take_chunk_keys()}, manifest));
  const Result<std::uint64_t> committed = save_manifest(*vault, name, manifest);
  if (committed || !withdraw(*vault, name, key_id)) chunk_writer.keep();
  written += TRY(committed);
  note_stored(*vault, name, std::move(manifest.inventory));
  return written;
}

}  // namespace unclone::store
