#include "sandbox/sweep.h"

#include "catalog/sandboxes.h"
#include "catalog/snapshots.h"
#include "catalog/templates.h"
#include "jail/host.h"
#include "sandbox/build_cache.h"
#include "sandbox/layers.h"
#include "sandbox/pins.h"
#include "sandbox/streaming.h"

namespace unclone::sandbox {
namespace {

constexpr const char* kSweepLock = "sweep";

/// A sweep waits at the gate, and those who come later wait behind it. Otherwise stores that
/// overlap would hold it off for ever.
Result<Fd> lock_store(const Host& host, Deadline deadline, Sharing sharing) {
  const Path locks = host.settings.home / "locks";
  const Fd gate = TRY(lock_file(locks / "sweep-gate", deadline));
  return lock_file(locks / "sweep", deadline, sharing);
}

Result<Needed> find_needed(Host& host) {
  // The pins first, as one is given up only once the catalog names what it held.
  Needed needed = TRY(find_pinned(host));
  const std::vector<std::string> cached =
      TRY(catalog::expire_cached_layers(*host.database, wall_clock_ms() - kCacheLifetime.count()));
  needed.layers.insert(cached.begin(), cached.end());
  for (const catalog::Template& built : TRY(catalog::all_templates(*host.database))) {
    needed.layers.insert(built.content.layers.begin(), built.content.layers.end());
  }
  for (const catalog::SnapshotRecord& snapshot : TRY(catalog::all_snapshots(*host.database))) {
    const catalog::Manifest& manifest = snapshot.manifest;
    if (snapshot.stored) needed.objects.insert({manifest.id.text, manifest.memory.text});
    // Even a retired snapshot may have a descendant that runs on these.
    needed.layers.insert(manifest.blueprint.layers.begin(), manifest.blueprint.layers.end());
  }
  return needed;
}

}  // namespace

Result<Lock> hold_off_sweeps(const Host& host) {
  Fd here = TRY(lock_store(host, 10min, Sharing::shared));
  Lock everywhere = TRY(host.lock_fleet(kSweepLock, 10min, Sharing::shared));
  return std::make_shared<std::pair<Fd, Lock>>(std::move(here), std::move(everywhere));
}

Result<void> sweep_folders(const Host& host) {
  jail::sweep();
  const Path& home = host.settings.home;
  for (const Path& parent : {host.settings.vms_folder(), home / "work", home / "store" / "work"})
    TRY(WorkFolder::sweep(parent));
  return {};
}

Result<bool> sweep(Host& host, Deadline deadline) {
  // It holds up every capture in the fleet, which is too much for one that is done in passing.
  if (host.fleet && deadline.passed()) return false;
  const Result<Fd> alone = lock_store(host, deadline, Sharing::exclusive);
  if (!alone) return false;
  const Result<Lock> everywhere = host.lock_fleet(kSweepLock, deadline);
  if (!everywhere && everywhere.error().fault == Fault::timeout) return false;
  if (!everywhere) return Failure(everywhere.error());

  TRY(catalog::prune_snapshots(*host.database));
  auto [objects, layers] = TRY(find_needed(host));
  // Another process's sandboxes may still be fetching theirs.
  if (host.fleet || streams_images(host.settings)) {
    // In this order, so that one which is born meanwhile is in one list or the other.
    for (const catalog::SandboxRecord& sandbox :
         TRY(catalog::list_sandboxes(*host.database, {.state = catalog::State::starting}))) {
      objects.insert(
          TRY(catalog::get_snapshot(*host.database, sandbox.snapshot)).manifest.memory.text);
    }
    for (const catalog::SandboxRecord& sandbox :
         TRY(catalog::list_sandboxes(*host.database, {.state = catalog::State::running}))) {
      objects.insert(sandbox.details.memory.text);
    }
  }
  if (host.fleet) {
    objects.insert(kFleetMark);
    for (const std::string& digest : layers) objects.insert(layer_object(digest));
  }
  TRY(host.layers.keep_only(layers));
  TRY(host.shelf.keep_only(objects));
  return true;
}

Result<void> sweep_layers(Host& host) {
  const Fd alone = TRY(lock_store(host, 3s, Sharing::exclusive));
  return host.layers.keep_only(TRY(find_needed(host)).layers);
}

}  // namespace unclone::sandbox
