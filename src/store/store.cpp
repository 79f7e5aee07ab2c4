#include "store/store.h"

#include "base/io/file.h"
#include "store/chunks/chunker.h"
#include "store/manifest.h"
#include "store/vault.h"

namespace unclone::store {
namespace {

Result<void> refuse_old_format(const Path& folder) {
  if (!path_exists(folder / "objects") || TRY(list_folder(folder / "objects")).empty()) return {};
  return fail(Fault::conflict,
              "{} holds snapshots in an older format that cannot be read; move it away and start "
              "with an empty state folder",
              folder);
}

/// Takes back an object whose key or manifest may or may not have been written. False if the
/// manifest may still be there, and so needs its packs.
bool withdraw(Vault& vault, const std::string& name, const std::string& key_id) {
  const Result<Manifest> present = load_manifest(vault, name);
  if (!present && present.error().fault != Fault::not_found &&
      present.error().fault != Fault::damaged)
    return false;
  if (present && present->inventory.key_id == key_id && !vault.back_end->remove(kManifests + name))
    return false;
  best_effort(vault.back_end->remove(key_path(name, key_id)));
  return true;
}

Result<std::uint64_t> commit(Vault& vault, const std::string& name, const Inventory& inventory,
                             const Contents& contents) {
  Manifest manifest{inventory};
  const std::uint64_t key_size = TRY(lock_contents(vault, name, contents, manifest));
  return key_size + TRY(save_manifest(vault, name, manifest));
}

}  // namespace

Result<Store> Store::open(const Settings& settings) {
  TRY(make_folders(settings.folder));
  TRY(refuse_old_format(settings.folder));
  std::unique_ptr<BackEnd> back_end = open_folder(settings.folder);
  if (settings.s3) back_end = TRY(open_bucket(*settings.s3));
  auto vault = std::make_shared<Vault>(std::move(back_end), settings);
  vault->lanes = settings.s3 ? std::max<std::size_t>(settings.s3->connections, 1) : chunk_threads();
  // From a folder, a request is best no larger than the processor's cache.
  vault->request_size = settings.s3 ? 4 * kMiB : 512 * kKiB;
  if (settings.s3 && settings.s3->cache_size > 0)
    vault->cache.emplace(settings.folder / "cache", settings.s3->cache_size);
  vault->root = settings.root_key ? *settings.root_key : TRY(vault->ring.open());
  return Store(std::move(vault));
}

Result<std::uint64_t> Store::put(const std::string& name, std::string_view tenant,
                                 std::string description, const Fill& fill) const {
  TRY(check_object_name(name));
  TRY(refresh_index(*vault_));
  ChunkWriter chunk_writer(*vault_, vault_->key_for("tenant", tenant), TRY(vault_->marks.all()));
  Chunker chunker(chunk_writer);
  TRY(fill(chunker));
  std::vector<Part> parts = TRY(chunker.finish());
  const std::uint64_t packed = TRY(chunk_writer.finish());

  const Inventory& inventory = chunk_writer.inventory();
  const Result<std::uint64_t> committed =
      commit(*vault_, name, inventory,
             {std::move(description), std::move(parts), chunk_writer.chunk_keys()});
  if (committed || !withdraw(*vault_, name, inventory.key_id)) chunk_writer.keep();
  return packed + TRY(committed);
}

Result<ObjectReader> Store::get(const std::string& name) const {
  return ObjectReader::open(vault_, name);
}

Result<void> Store::describe(const std::string& name, std::string description) const {
  TRY(check_object_name(name));
  Manifest manifest = TRY(load_manifest(*vault_, name));
  TRY(replace_description(*vault_, name, std::move(description), manifest));
  return without_value(save_manifest(*vault_, name, manifest));
}

Result<bool> Store::has(const std::string& name) const {
  TRY(check_object_name(name));
  return TRY(vault_->back_end->size(kManifests + name)).has_value();
}

Result<bool> Store::seems_whole(const std::string& name) const {
  if (const Result<ObjectReader> opened = get(name); !opened) {
    if (opened.error().fault == Fault::not_found || opened.error().fault == Fault::damaged)
      return false;
    return Failure(opened.error());
  }
  const std::set<std::string> marked = TRY(vault_->marks.all());
  const Manifest manifest = TRY(load_manifest(*vault_, name));
  for (const Pack& pack : manifest.inventory.packs) {
    if (marked.contains(pack.name) || TRY(vault_->back_end->size(kPacks + pack.name)) != pack.size)
      return false;
  }
  return true;
}

const Secret& Store::root_key() const {
  return vault_->root;
}

Result<std::vector<std::string>> Store::names() const {
  std::vector<std::string> found;
  for (Listed& file : TRY(vault_->back_end->list(kManifests))) {
    if (check_object_name(file.name)) found.push_back(std::move(file.name));
  }
  std::ranges::sort(found);
  return found;
}

Result<void> Store::remove(const std::string& name) const {
  TRY(check_object_name(name));
  TRY(destroy_keys(*vault_, name));
  return vault_->back_end->remove(kManifests + name);
}

Result<Collected> Store::collect_garbage() const {
  return collect(*vault_);
}

Result<void> Store::rotate_key() const {
  return vault_->ring.rotate();
}

Result<void> Store::rotate_key_to(const KeySource& source) const {
  return vault_->ring.rotate_to(source);
}

Secret Store::derive_key(std::string_view purpose) const {
  return vault_->key_for("caller", purpose);
}

Result<std::string> Store::seal(std::string_view context, const Secret& value) const {
  return lock_up(vault_->key_for("sealed value", context), context, value.reveal());
}

Result<Secret> Store::unseal(std::string_view context, std::string_view sealed) const {
  std::optional<std::string> value =
      unlock(vault_->key_for("sealed value", context), context, sealed);
  if (!value) return fail(Fault::damaged, "a sealed value fails its check");
  return Secret::take(*value);
}

}  // namespace unclone::store
