#include "store/manifest.h"

#include "base/digest.h"
#include "base/text/text.h"
#include "store/vault.h"
#include "wire/codec.h"

namespace unclone::store {
namespace {

/// Ties the inventory to the name, the version and the contents.
std::string inventory_context(std::string_view name, std::string_view locked_contents) {
  return fmt::format("{} {} {}", kFormatVersion, name, Digest().add(locked_contents).finish());
}

template <class T>
Result<T> unlock_section(const Secret& key, std::string_view context, std::string_view locked) {
  std::optional<std::string> plain = unlock(key, context, locked);
  if (!plain)
    return fail(Fault::damaged, "it is not authentic, or belongs to another object or store");
  Result<T> section = wire::decode<T>(*plain);
  wipe(*plain);
  return section;
}

}  // namespace

Result<Manifest> load_manifest(Vault& vault, const std::string& name) {
  const std::string what = "the manifest of " + name;
  const Result<std::string> bytes = vault.back_end->read(kManifests + name, std::nullopt);
  if (!bytes && bytes.error().fault == Fault::not_found)
    return fail(Fault::not_found, "the store has no {}", name);
  if (!bytes) return Failure(bytes.error());
  auto body = TRY(about(what, wire::decode<ManifestBody>(TRY(unframe(what, *bytes)))));
  auto inventory =
      TRY(about(what, unlock_section<Inventory>(vault.key_for("inventory", name),
                                                inventory_context(name, body.locked_contents),
                                                body.locked_inventory)));
  return Manifest{std::move(inventory), std::move(body.locked_contents)};
}

Result<std::uint64_t> save_manifest(Vault& vault, const std::string& name,
                                    const Manifest& manifest) {
  const std::string locked = TRY(lock_up(vault.key_for("inventory", name),
                                         inventory_context(name, manifest.locked_contents),
                                         wire::encode(manifest.inventory)));
  const std::string bytes = frame(wire::encode(ManifestBody{locked, manifest.locked_contents}));
  if (bytes.size() > kLargestFile) return fail(Fault::too_large, "{} is too large to store", name);
  TRY(vault.back_end->write(kManifests + name, bytes));
  return bytes.size();
}

Result<Contents> unlock_contents(Vault& vault, const std::string& name, const Manifest& manifest) {
  const Secret key = TRY(load_object_key(vault, name, manifest.inventory.key_id));
  return about("the manifest of " + name,
               unlock_section<Contents>(key, name, manifest.locked_contents));
}

Result<void> replace_description(Vault& vault, const std::string& name, std::string description,
                                 Manifest& manifest) {
  const Secret key = TRY(load_object_key(vault, name, manifest.inventory.key_id));
  auto contents = TRY(unlock_section<Contents>(key, name, manifest.locked_contents));
  contents.description = std::move(description);
  return lock_contents(key, name, contents, manifest);
}

Result<void> lock_contents(const Secret& key, const std::string& name, const Contents& contents,
                           Manifest& manifest) {
  std::string plain = wire::encode(contents);
  manifest.locked_contents = TRY(lock_up(key, name, Secret::take(plain).reveal()));
  return {};
}

Result<Secret> load_object_key(Vault& vault, const std::string& name, const std::string& key_id) {
  const std::string what = "the key of " + name;
  const std::string path = key_path(name, key_id);
  const std::string bytes = TRY(vault.back_end->read(path, std::nullopt));
  std::optional<std::string> key =
      unlock(vault.key_for("object key", name), path, TRY(unframe(what, bytes)));
  if (!key) return fail(Fault::damaged, "{} is not authentic, or belongs to another object", what);
  return Secret::take(*key);
}

Result<std::uint64_t> save_object_key(Vault& vault, const std::string& name,
                                      const std::string& key_id, const Secret& key) {
  const std::string path = key_path(name, key_id);
  const std::string bytes =
      frame(TRY(lock_up(vault.key_for("object key", name), path, key.reveal())));
  TRY(vault.back_end->write(path, bytes));
  return bytes.size();
}

Result<void> destroy_key(Vault& vault, const std::string& name) {
  const Result<Manifest> manifest = load_manifest(vault, name);
  if (manifest) return vault.back_end->remove(key_path(name, manifest->inventory.key_id));
  if (manifest.error().fault == Fault::timeout) return Failure(manifest.error());
  for (const Listed& key : TRY(vault.back_end->list(key_path(name, "")))) {
    if (is_hex(key.name, kIdDigits)) TRY(vault.back_end->remove(key_path(name, key.name)));
  }
  return {};
}

Result<ChunkIndex::Census> refresh_index(Vault& vault) {
  return vault.index.refresh(*vault.back_end, vault.lanes, [&](const std::string& name) {
    return load_manifest(vault, name).map([](Manifest manifest) {
      return std::move(manifest.inventory);
    });
  });
}

}  // namespace unclone::store
