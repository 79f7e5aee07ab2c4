// What long work needs from the store and the layers, whether or not the catalog names it.
#pragma once

#include <map>
#include <set>

#include "catalog/manifest.h"
#include "sandbox/host.h"

namespace unclone::sandbox {

/// Sweeps go on while this lives, and spare what it holds: in this process, in others, and on other
/// nodes. What is pinned need not exist yet.
class Pins {
 public:
  explicit Pins(const Host& host) : host_(&host) {}

  // These wait for a sweep that is under way, so the caller must not hold off sweeps.
  Result<void> add_layers(std::span<const std::string> digests);
  /// With its memory image and its layers.
  Result<void> add_snapshot(const catalog::Manifest& manifest);

  /// Undoes one addition of it.
  void drop_layer(const std::string& digest);

 private:
  Result<void> add(std::span<const std::string> names);

  const Host* host_;
  std::multimap<std::string, std::pair<Fd, Lock>> held_;
};

struct Needed {
  std::set<std::string> objects;
  std::set<std::string> layers;
};

/// Only for a sweep, which keeps new pins out.
Result<Needed> find_pinned(const Host& host);

}  // namespace unclone::sandbox
