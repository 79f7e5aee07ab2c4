#include "sandbox/sweep.h"

#include "catalog/snapshots.h"
#include "catalog/templates.h"

namespace unclone::sandbox {
namespace {

Path sweep_lock(const Host& host) {
  return host.settings.home / "locks" / "sweep";
}

}  // namespace

Result<Fd> hold_off_sweeps(const Host& host) {
  return lock_file(sweep_lock(host), 10min, Sharing::shared);
}

Result<void> sweep(Host& host, Deadline deadline) {
  const Result<Fd> alone = lock_file(sweep_lock(host), deadline);
  if (!alone) return {};
  std::set<std::string> objects;
  std::set<std::string> layers;
  TRY(catalog::drop_outdated_bakes(*host.database));
  for (const catalog::Template& built : TRY(catalog::all_templates(*host.database))) {
    layers.insert(built.content.layers.begin(), built.content.layers.end());
  }
  for (const catalog::SnapshotRecord& snapshot : TRY(catalog::all_snapshots(*host.database))) {
    const catalog::Manifest& manifest = snapshot.manifest;
    objects.insert({manifest.id.text, manifest.memory.text});
    layers.insert(manifest.blueprint.layers.begin(), manifest.blueprint.layers.end());
  }
  TRY(host.shelf.keep_only(objects));
  return host.layers.keep_only(layers);
}

}  // namespace unclone::sandbox
