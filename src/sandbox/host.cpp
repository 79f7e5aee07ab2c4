#include "sandbox/host.h"

#include <sys/stat.h>

#include "base/file.h"
#include "catalog/sqlite.h"
#include "sandbox/layers.h"
#include "vmm/compatibility.h"

namespace unclone::sandbox {

namespace {

/// A daemon of the wrong kind would kill the home's VMs, and its sweep would remove the layers.
Result<void> check_kind_of_home(const Settings& settings) {
  const Path& home = settings.home;
  if (path_exists(settings.moved_mark()))
    return fail(Fault::conflict, "{} has been moved into a fleet; use another home", home);
  if (settings.fleet && path_exists(settings.catalog_file())) {
    return fail(Fault::conflict,
                "{} is a single host's home; give the node another, and see 'unclone node import'",
                home);
  }
  if (!settings.fleet && path_exists(settings.warden_folder()))
    return fail(Fault::conflict, "{} is the home of a fleet's node; set database_url", home);
  return {};
}

/// The first sweep would remove all that this home's catalog does not know.
Result<store::Store> open_own_store(const Settings& settings) {
  store::Store store = TRY(store::Store::open(settings.store_settings()));
  if (settings.s3 && TRY(store.has(kFleetMark)))
    return fail(Fault::conflict, "the store at s3_url is a fleet's; set database_url");
  if (path_exists(settings.catalog_file()) || TRY(store.names()).empty()) return store;
  return fail(Fault::conflict,
              "the store holds snapshots, but {} has no catalog.db; bring that "
              "back, or give this home a store of its own",
              settings.home);
}

}  // namespace

Result<std::unique_ptr<Host>> Host::open(const Settings& settings, const Progress& progress) {
  const Path home = settings.home;
  const image::Cache cache(settings.cache, settings.confinement);
  TRY(make_folders(home));
  if (::chmod(home.c_str(), 0700) != 0) return fail_errno("make {} private", home);
  TRY(check_kind_of_home(settings));
  std::unique_ptr<Membership> fleet;
  if (settings.fleet) fleet = TRY(Membership::join(*settings.fleet));
  store::Store store =
      TRY(fleet ? fleet->open_store(settings.store_settings()) : open_own_store(settings));
  std::shared_ptr<catalog::Database> database = fleet ? fleet->database : nullptr;
  if (!fleet) database = TRY(catalog::open_sqlite(settings.catalog_file()));
  // NOLINTNEXTLINE(modernize-make-unique): its members cannot be moved
  return std::unique_ptr<Host>(new Host{
      settings, progress, cache, ChosenVmm(settings, progress), std::move(fleet),
      std::move(database), image::Layers(settings.layers_folder()),
      Shelf(std::move(store), settings), net::Links(settings.network, settings.confinement),
      Standbys(settings.standby_vmms)});
}

Result<Lock> Host::lock_fleet(const std::string& name, Deadline deadline, Sharing sharing) const {
  return fleet ? fleet->lock(name, deadline, sharing) : Lock();
}

Result<WorkFolder> Host::make_work_folder() const {
  return WorkFolder::create(settings.home / "work");
}

Result<vmm::Machine> Host::machine_for(const catalog::Blueprint& blueprint) {
  const std::string ours = TRY(vmm.get())->compatibility();
  if (const auto difference = vmm::find_difference(blueprint.compatibility, ours)) {
    const auto remedy = vmm::settings_to_restore(blueprint.compatibility, ours);
    return fail(Fault::conflict, "{}{}", *difference,
                remedy ? fmt::format("; to use it, set {}, and restart the daemon", *remedy) : "");
  }
  vmm::Machine machine{.size = blueprint.size,
                       .confinement = settings.confinement,
                       .network_rate = settings.network.rate,
                       .nesting = vmm::particulars_of(blueprint.compatibility).empty()};
  for (const std::string& digest : blueprint.layers) {
    machine.layers.push_back(TRY(get_layer(*this, digest)));
  }
  return machine;
}

}  // namespace unclone::sandbox
