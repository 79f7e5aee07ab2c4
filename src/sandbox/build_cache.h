// The layers of one build: those that it takes from its tenant's cache, and those that it adds.
//
// A build may take hours, and must not hold off sweeps for so long. So it keeps links of its own to
// the layers that it needs, and puts back any that were swept meanwhile.
#pragma once

#include "catalog/cached_layers.h"
#include "oci/image.h"
#include "sandbox/host.h"

namespace unclone::sandbox {

/// A layer that no build has used for so long is swept.
inline constexpr Milliseconds kCacheLifetime = std::chrono::days(7);

class BuildCache {
 public:
  static Result<BuildCache> open(Host& host, std::string tenant, std::string template_name);

  /// The caller holds off sweeps.
  Result<void> keep(const std::string& digest) const;
  void let_go(const std::string& digest) const;
  /// Holds off sweeps, with all of these kept layers in their places.
  Result<Lock> bring_back(std::span<const std::string> digests) const;

  /// Marks it as used, and does not look at its layer.
  Result<bool> has(const std::string& key) const;
  /// The digest of a sound layer, which is then kept.
  Result<std::optional<std::string>> find(const std::string& key) const;
  Result<void> forget(const std::string& key) const;

  /// `write` makes the file that it is given. Returns the digest of that layer, which is kept.
  Result<std::string> add(const std::string& key,
                          const std::function<Result<void>(const Path&)>& write) const;

  /// The image's layer, which is unpacked only if the cache does not have it.
  Result<std::string> layer_of(const oci::Image& image, const Progress& progress);

 private:
  BuildCache(Host& host, catalog::CachedLayer whose, WorkFolder work)
      : host_(&host), whose_(std::move(whose)), work_(std::move(work)) {}

  catalog::CachedLayer entry(const std::string& key) const;
  Path link_of(const std::string& digest) const { return work_ / ("kept-" + digest); }

  Host* host_;
  catalog::CachedLayer whose_;
  WorkFolder work_;
  std::string image_key_;
};

}  // namespace unclone::sandbox
