#include "store/store.h"

#include "base/io/file.h"
#include "base/process/parallel.h"
#include "store/chunks/chunk.h"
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
  // Each look at a bucket is a request, and a bucket seldom loses anything.
  vault->trust = settings.s3 ? Milliseconds(10min) : 0ms;
  if (settings.s3 && settings.s3->cache_size > 0)
    vault->cache.emplace(settings.folder / "cache", settings.s3->cache_size);
  vault->root = settings.root_key ? *settings.root_key : TRY(vault->ring.open());
  return Store(std::move(vault));
}

Result<std::uint64_t> Store::put(const std::string& name, std::string_view tenant,
                                 std::string description, const Fill& fill) const {
  return put(TRY(survey()), {name, std::string(tenant), std::move(description), fill});
}

Result<Survey> Store::survey() const {
  return Survey::take(*vault_);
}

Result<std::uint64_t> Store::put(const Survey& survey, const NewObject& object) const {
  return put_object(vault_, survey, object);
}

Result<ObjectReader> Store::get(const std::string& name) const {
  Result<ObjectReader> reader = ObjectReader::open(vault_, name);
  // So that it no longer seems whole.
  if (!reader) vault_->index.forget(name);
  return reader;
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
  return seems_whole(TRY(survey()), name);
}

Result<bool> Store::seems_whole(const Survey& survey, const std::string& name) const {
  return object_seems_whole(*vault_, survey, name);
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
  TRY(destroy_key(*vault_, name));
  vault_->index.forget(name);
  return vault_->back_end->remove(kManifests + name);
}

Result<void> Store::remove_all(std::span<const std::string> names) const {
  return in_parallel(names.size(), vault_->lanes, [&](std::size_t i) { return remove(names[i]); });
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
