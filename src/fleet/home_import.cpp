#include "fleet/home_import.h"

#include "base/digest.h"
#include "base/io/file.h"
#include "catalog/credentials.h"
#include "catalog/facts.h"
#include "catalog/merge.h"
#include "catalog/sql/sqlite.h"
#include "catalog/volumes.h"

namespace unclone::fleet {
namespace {

struct HomeImport {
  Result<void> run() {
    catalog::Database& into = *fleet.database;
    const std::string fact =
        "moved in " + keyed_digest(old_store.derive_key("identity").reveal(), "");
    if (!TRY(catalog::get_fact(into, fact)).empty())
      return fail(Fault::conflict, "{} has been moved into this fleet already", single.home);
    TRY(check_ready());
    const snapshots::Lock no_sweeps = TRY(fleet.sweep_lock.hold_off());
    TRY(copy_data());

    const WorkFolder work = TRY(WorkFolder::create(single.home / "work"));
    TRY(write_file(work / "moved", fleet_id));
    TRY(publish(work / "moved", single.moved_mark()));
    Result<void> merged = into.transact([&]() -> Result<void> {
      TRY(catalog::check_mergeable(old_catalog, into));
      for (catalog::VolumeRecord& volume : TRY(catalog::list_volumes(old_catalog, {}))) {
        volume.node = node;
        TRY(about("the fleet's tenant " + volume.tenant, catalog::add_volume(into, volume)));
      }
      for (catalog::CredentialRecord& credential :
           TRY(catalog::list_credentials(old_catalog, {}))) {
        TRY(seal_again(credential.id.text, credential.details.sealed));
        TRY(catalog::put_credential(into, credential));
      }
      TRY(catalog::merge(old_catalog, into, std::bind_front(&HomeImport::adapt, this),
                         [&](catalog::Template& built) {
                           return seal_again(built.build, built.content.sealed_keys);
                         }));
      return catalog::set_fact(into, fact, format_time(wall_clock_ms()));
    });
    // Only an interruption can leave it open whether the transaction was committed.
    if (!merged && merged.error().fault != Fault::interrupted)
      best_effort(remove_tree(single.moved_mark()));
    TRY(merged);
    return move_volumes();
  }

  Result<void> move_volumes() const {
    const Path to = fleet.settings.volumes_folder();
    const auto steps = [&]() -> Result<void> {
      for (const catalog::VolumeRecord& volume : TRY(catalog::list_volumes(old_catalog, {}))) {
        TRY(make_folders(to));
        TRY(publish(single.volumes_folder() / volume.id.text, to / volume.id.text));
      }
      return {};
    };
    return about(fmt::format("all is imported, but move what is in {} to {} yourself",
                             single.volumes_folder(), to),
                 steps());
  }

  Result<void> check_ready() const {
    if (read_file(single.moved_mark()).value_or(fleet_id) != fleet_id)
      return fail(Fault::conflict, "{} has been moved into another fleet", single.home);
    if (!TRY(catalog::list_sandboxes(old_catalog, {.state = catalog::State::running})).empty()) {
      return fail(Fault::conflict, "{} has running sandboxes; use 'unclone shutdown --park' on it",
                  single.home);
    }
    return catalog::check_mergeable(old_catalog, *fleet.database);
  }

  Result<void> copy_data() const {
    std::set<std::string> layers;
    std::set<std::string> copied;
    for (const catalog::Template& built : TRY(catalog::all_builds(old_catalog)))
      layers.insert(built.content.layers.begin(), built.content.layers.end());
    for (const catalog::SnapshotRecord& snapshot : TRY(catalog::all_snapshots(old_catalog))) {
      if (!snapshot.stored) continue;
      const catalog::Manifest& manifest = snapshot.manifest;
      std::ranges::copy(manifest.blueprint.disks(), std::inserter(layers, layers.end()));
      const std::string subject = fmt::format("snapshot {}", snapshot.id());
      progress(Tell::step, "copying " + subject);
      for (const std::string& name : manifest.objects()) {
        const auto tenant =
            name == manifest.id.text ? std::optional(snapshot.tenant) : std::nullopt;
        if (copied.insert(name).second) TRY(about(subject, copy_object(name, tenant)));
      }
    }
    image::Layers own(single.layers_folder());
    for (const std::string& digest : layers) {
      progress(Tell::step, fmt::format("copying the layer {:.12}", digest));
      TRY(fleet.layers.local.add(TRY(own.verified(digest)), digest,
                                 TRY(fleet.settings.make_work_folder())));
      TRY(fleet.layers.share({&digest, 1}));
    }
    return {};
  }

  /// A memory image or a delta has its tenant as its description.
  Result<void> copy_object(const std::string& name,
                           const std::optional<std::string>& tenant) const {
    const store::Store& into = fleet.storage.store();
    if (TRY(into.seems_whole(name))) return {};
    const store::ObjectReader reader = TRY(old_store.get(name));
    TRY(into.put(name, tenant.value_or(reader.description()), reader.description(),
                 std::bind_front(&store::ObjectReader::copy_to, &reader)));
    return {};
  }

  Result<void> adapt(catalog::SandboxRecord& sandbox) const {
    // The digest of its request was made with the old keys.
    sandbox.idempotency_key.reset();
    if (!sandbox.details.mounts.empty()) sandbox.details.node = node;
    return seal_again(sandbox.id.text, sandbox.details.secrets.sealed);
  }

  Result<void> seal_again(std::string_view context, std::string& sealed) const {
    if (sealed.empty()) return {};
    const Secret secrets = TRY(old_store.unseal(context, sealed));
    sealed = TRY(fleet.storage.store().seal(context, secrets));
    return {};
  }

  snapshots::Repository& fleet;
  const std::string& fleet_id;
  const std::string& node;
  const Progress& progress;
  const config::Settings& single;
  catalog::Database& old_catalog;
  const store::Store old_store;
};

}  // namespace

Result<void> import_home(snapshots::Repository& fleet, const std::string& fleet_id,
                         const std::string& node, const Progress& progress,
                         const config::Settings& single) {
  if (!path_exists(single.catalog_file()))
    return fail(Fault::invalid, "{} is not the home of a single host", single.home);
  const Result<Fd> no_daemon = lock_file(single.daemon_lock(), 0s);
  if (!no_daemon) {
    return fail(Fault::conflict, "a daemon runs on {}; use 'unclone shutdown --park' on it",
                single.home);
  }
  const std::unique_ptr<catalog::Database> catalog =
      TRY(catalog::open_sqlite(single.catalog_file()));
  return HomeImport{fleet,
                    fleet_id,
                    node,
                    progress,
                    single,
                    *catalog,
                    TRY(store::Store::open(single.store_settings()))}
      .run();
}

}  // namespace unclone::fleet
