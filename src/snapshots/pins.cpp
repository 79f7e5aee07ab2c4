#include "snapshots/pins.h"

#include "base/io/file.h"
#include "catalog/locks.h"
#include "snapshots/layers.h"

namespace unclone::snapshots {
namespace {

/// How a pin's name begins among a fleet's locks.
constexpr std::string_view kPinLock = "pin ";

/// Each pin is a shared lock on the file of its object's name, so it ends with its process.
Path pins_folder(const SweepLock& lock) {
  return lock.folder / "pins";
}

}  // namespace

Result<Lock> SweepLock::hold_off() const {
  Fd here = TRY(lock_here(10min, Sharing::shared));
  Lock everywhere = TRY(lock_other_nodes(10min, Sharing::shared));
  return std::make_shared<std::pair<Fd, Lock>>(std::move(here), std::move(everywhere));
}

/// A sweep waits at the gate, and those who come later wait behind it. Otherwise stores that
/// overlap would hold it off for ever.
Result<Fd> SweepLock::lock_here(Deadline deadline, Sharing sharing) const {
  const Fd gate = TRY(lock_file(folder / "sweep-gate", deadline));
  return lock_file(folder / "sweep", deadline, sharing);
}

Result<Lock> SweepLock::lock_other_nodes(Deadline deadline, Sharing sharing) const {
  return coordinator.lock("sweep", deadline, sharing);
}

Result<void> Pins::add(std::span<const std::string> names) {
  const Lock no_sweeps = TRY(lock_->hold_off());
  for (const std::string& name : names) {
    Fd here = TRY(lock_file(pins_folder(*lock_) / name, 0s, Sharing::shared));
    Lock everywhere =
        TRY(lock_->coordinator.lock(std::string(kPinLock) + name, 0s, Sharing::shared));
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
  TRY(add(manifest.objects()));
  return add_layers(manifest.blueprint.disks());
}

void Pins::drop_layer(const std::string& digest) {
  if (const auto pin = held_.find(layer_object(digest)); pin != held_.end()) held_.erase(pin);
}

Result<Needed> find_pinned(const SweepLock& lock, catalog::Database& database) {
  Needed pinned;
  const Path folder = pins_folder(lock);
  TRY(make_folders(folder));
  for (const std::string& name : TRY(list_folder(folder))) {
    if (lock_file(folder / name, 0s)) {
      TRY(remove_tree(folder / name));
    } else {
      pinned.objects.insert(name);
    }
  }
  if (lock.coordinator.is_fleet()) {
    for (const std::string& name : TRY(catalog::lock_names(database))) {
      if (name.starts_with(kPinLock)) pinned.objects.insert(name.substr(kPinLock.size()));
    }
  }
  const std::string layer_prefix = layer_object("");
  for (const std::string& name : pinned.objects) {
    if (name.starts_with(layer_prefix)) pinned.layers.insert(name.substr(layer_prefix.size()));
  }
  return pinned;
}

}  // namespace unclone::snapshots
