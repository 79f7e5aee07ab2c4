// A host's disk layers. In a fleet the store has them too, and a node fetches those that it lacks.
#pragma once

#include <span>

#include "config/settings.h"
#include "image/layers.h"
#include "store/store.h"

namespace unclone::snapshots {

/// Of one template or snapshot.
inline constexpr std::size_t kMostLayers = 16;

/// Its name in a fleet's store.
std::string layer_object(const std::string& digest);

class LayerStore {
 public:
  /// `shared` is the fleet's store, or null on a single host.
  LayerStore(const config::Settings& settings, const store::Store* shared)
      : local(settings.layers_folder()), settings_(&settings), shared_(shared) {}

  bool has(const std::string& digest) const;
  /// The layer's file, which has passed its check.
  Result<Path> get(const std::string& digest);
  /// Checks every copy now. In a fleet, one that is damaged is mended from the other.
  Result<void> check(const std::string& digest);
  /// To be called before the catalog names them, while sweeps are held off.
  Result<void> share(std::span<const std::string> digests);

  /// This host's own copies.
  image::Layers local;

 private:
  Result<store::ObjectReader> open_shared(const std::string& digest) const;
  Result<void> download(const std::string& digest);
  Result<void> upload(const std::string& digest);

  const config::Settings* settings_;
  const store::Store* shared_;
};

/// Adds a layer to an object, as its only part.
Result<void> write_layer(const Path& file, store::ObjectWriter& writer);

}  // namespace unclone::snapshots
