#include "sandbox/pins.h"

#include "base/file.h"
#include "catalog/locks.h"
#include "sandbox/layers.h"
#include "sandbox/sweep.h"

namespace unclone::sandbox {
namespace {

/// How a pin's name begins among a fleet's locks.
constexpr std::string_view kPinLock = "pin ";

/// Each pin is a shared lock on the file of its object's name, so it ends with its process.
Path pins_folder(const Host& host) {
  return host.settings.home / "locks" / "pins";
}

}  // namespace

Result<void> Pins::add(std::span<const std::string> names) {
  const Lock no_sweeps = TRY(hold_off_sweeps(*host_));
  for (const std::string& name : names) {
    Fd here = TRY(lock_file(pins_folder(*host_) / name, 0s, Sharing::shared));
    Lock everywhere = TRY(host_->lock_fleet(std::string(kPinLock) + name, 0s, Sharing::shared));
    held_.emplace(name, std::pair(std::move(here), std::move(everywhere)));
  }
  return {};
}

Result<void> Pins::add_layers(std::span<const std::string> digests) {
  std::vector<std::string> names(digests.size());
  std::ranges::transform(digests, names.begin(), layer_object);
  return add(names);
}

Result<void> Pins::add_snapshot(const catalog::Manifest& manifest) {
  TRY(add(std::vector{manifest.id.text, manifest.memory.text}));
  return add_layers(manifest.blueprint.layers);
}

void Pins::drop_layer(const std::string& digest) {
  if (const auto pin = held_.find(layer_object(digest)); pin != held_.end()) held_.erase(pin);
}

Result<Needed> find_pinned(const Host& host) {
  Needed pinned;
  const Path folder = pins_folder(host);
  TRY(make_folders(folder));
  for (const std::string& name : TRY(list_folder(folder))) {
    if (lock_file(folder / name, 0s)) {
      TRY(remove_tree(folder / name));
    } else {
      pinned.objects.insert(name);
    }
  }
  if (host.fleet) {
    for (const std::string& lock : TRY(catalog::lock_names(*host.database))) {
      if (lock.starts_with(kPinLock)) pinned.objects.insert(lock.substr(kPinLock.size()));
    }
  }
  const std::string layer_prefix = layer_object("");
  for (const std::string& name : pinned.objects) {
    if (name.starts_with(layer_prefix)) pinned.layers.insert(name.substr(layer_prefix.size()));
  }
  return pinned;
}

}  // namespace unclone::sandbox
