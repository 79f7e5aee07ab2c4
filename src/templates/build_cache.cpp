#include "templates/build_cache.h"

#include <fcntl.h>

#include "base/digest.h"
#include "base/io/file.h"
#include "base/io/sparse.h"
#include "snapshots/sweep.h"

namespace unclone::templates {

Result<BuildCache> BuildCache::open(snapshots::Repository& repository, snapshots::Pins& pins,
                                    std::string tenant, std::string template_name) {
  WorkFolder work = TRY(repository.settings.make_work_folder());
  return BuildCache(repository, pins, {std::move(tenant), {}, std::move(template_name)},
                    std::move(work));
}

catalog::CachedLayer BuildCache::entry(const std::string& key) const {
  return {whose_.tenant, key, whose_.template_name};
}

Result<void> BuildCache::keep(const std::string& digest) const {
  TRY(pins_->add_layers({&digest, 1}));
  TRY(repository_->layers.get(digest));
  return {};
}

Result<bool> BuildCache::has(const std::string& key) const {
  return TRY(catalog::use_cached_layer(*repository_->database, entry(key))).has_value();
}

Result<std::optional<std::string>> BuildCache::find(const std::string& key) const {
  std::optional<std::string> digest =
      TRY(catalog::use_cached_layer(*repository_->database, entry(key)));
  if (!digest) return std::nullopt;
  TRY(pins_->add_layers({&*digest, 1}));
  if (!repository_->layers.local.has(*digest)) return std::nullopt;
  const Result<Path> kept = repository_->layers.get(*digest);
  if (kept) return digest;
  if (kept.error().fault != Fault::damaged) return Failure(kept.error());
  TRY(repository_->layers.local.discard(*digest));
  return std::nullopt;
}

Result<void> BuildCache::forget(const std::string& key) const {
  return catalog::forget_cached_layer(*repository_->database, entry(key));
}

Result<std::string> BuildCache::add(std::span<const std::string> keys,
                                    const std::function<Result<void>(const Path&)>& write) const {
  const Path made = work_ / "layer";
  TRY(write(made));
  const Fd file = TRY(Fd::open(made, O_RDONLY));
  catalog::CachedLayer layer = entry({});
  for (const Extent& extent : TRY(data_extents(file))) {
    layer.size += static_cast<std::int64_t>(extent.length);
  }
  layer.digest = TRY(digest_sparse_file(file));
  TRY(pins_->add_layers({&layer.digest, 1}));
  TRY(repository_->layers.local.add(made, layer.digest, work_));
  TRY(remove_tree(made));
  TRY(repository_->database->transact([&]() -> Result<void> {
    for (const std::string& key : keys) {
      layer.key = key;
      TRY(catalog::put_cached_layer(*repository_->database, layer));
    }
    return {};
  }));
  // Every step stands on the image, so it is the last to go.
  if (!image_key_.empty()) TRY(has(image_key_));
  if (TRY(catalog::trim_cached_layers(*repository_->database, layer.tenant,
                                      repository_->settings.max_image_size))) {
    best_effort(snapshots::sweep(*repository_));
  }
  return layer.digest;
}

Result<void> BuildCache::borrow(const image::BuiltLayer& layer) const {
  TRY(pins_->add_layers({&layer.digest, 1}));
  TRY(repository_->layers.local.add(layer.image, layer.digest, work_));
  const Result<Path> kept = repository_->layers.local.verified(layer.digest);
  if (!kept && kept.error().fault == Fault::damaged)
    TRY(repository_->layers.local.discard(layer.digest));
  return without_value(kept);
}

Result<std::string> BuildCache::layer_of(const oci::Image& image, const Progress& progress) {
  // Tenants share none: whoever knows an image's manifest need not have its files.
  image_key_ = "image " + image.digest();
  if (std::optional<std::string> digest = TRY(find(image_key_))) {
    progress(Tell::step, "cached: the image");
    return *std::move(digest);
  }
  return add(image_key_, [&](const Path& file) { return image.write_layer(file); });
}

}  // namespace unclone::templates
