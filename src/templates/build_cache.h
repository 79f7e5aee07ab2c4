// The layers of one build: those that it takes from its tenant's cache, and those that it adds.
//
// A build may take hours, and must not hold off sweeps. So it pins the layers that it needs.
#pragma once

#include "catalog/cached_layers.h"
#include "image/assembly.h"
#include "oci/image.h"
#include "snapshots/repository.h"

namespace unclone::templates {

class BuildCache {
 public:
  static Result<BuildCache> open(snapshots::Repository& repository, snapshots::Pins& pins,
                                 std::string tenant, std::string template_name);

  /// Pins the layer, and checks it.
  Result<void> keep(const std::string& digest) const;
  Result<Path> file_of(const std::string& digest) const { return repository_->layers.get(digest); }
  void let_go(const std::string& digest) const { pins_->drop_layer(digest); }

  /// Marks it as used, and does not look at its layer.
  Result<bool> has(const std::string& key) const;
  /// The digest of a sound layer, which is then kept.
  Result<std::optional<std::string>> find(const std::string& key) const;
  Result<void> forget(const std::string& key) const;

  /// `write` makes the file that it is given. Returns the digest of that layer, which is kept.
  Result<std::string> add(std::span<const std::string> keys,
                          const std::function<Result<void>(const Path&)>& write) const;
  Result<std::string> add(const std::string& key,
                          const std::function<Result<void>(const Path&)>& write) const {
    return add({&key, 1}, write);
  }

  /// Keeps a layer that is not the cache's.
  Result<void> borrow(const image::BuiltLayer& layer) const;

  /// The image's layer, which is unpacked only if the cache does not have it.
  Result<std::string> layer_of(const oci::Image& image, const Progress& progress);

 private:
  BuildCache(snapshots::Repository& repository, snapshots::Pins& pins, catalog::CachedLayer whose,
             WorkFolder work)
      : repository_(&repository), pins_(&pins), whose_(std::move(whose)), work_(std::move(work)) {}

  catalog::CachedLayer entry(const std::string& key) const;

  snapshots::Repository* repository_;
  snapshots::Pins* pins_;
  catalog::CachedLayer whose_;
  WorkFolder work_;
  std::string image_key_;
};

}  // namespace unclone::templates
