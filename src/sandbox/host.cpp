#include "sandbox/host.h"

#include <sys/stat.h>

#include "base/file.h"
#include "catalog/sqlite.h"

namespace unclone::sandbox {

Result<std::unique_ptr<Host>> Host::open(const Settings& settings, const Progress& progress) {
  const Path home = settings.home;
  const image::Cache cache(settings.cache);
  TRY(make_folders(home));
  if (::chmod(home.c_str(), 0700) != 0) return fail_errno("make {} private", home);
  store::Store store = TRY(store::Store::open(settings.store_settings()));
  // The first sweep would remove all that this catalog does not know.
  if (!path_exists(home / "catalog.db") && !TRY(store.names()).empty()) {
    return fail(Fault::conflict,
                "the store holds snapshots, but {} has no catalog.db; bring that "
                "back, or give this home a store of its own",
                home);
  }
  std::unique_ptr<catalog::Database> database = TRY(catalog::open_sqlite(home / "catalog.db"));
  // NOLINTNEXTLINE(modernize-make-unique): its members cannot be moved
  return std::unique_ptr<Host>(new Host{settings, progress, cache, ChosenVmm(settings, progress),
                                        std::move(database), image::Layers(home / "layers"),
                                        Shelf(std::move(store), settings),
                                        net::Links(settings.network)});
}

Result<WorkFolder> Host::make_work_folder() const {
  return WorkFolder::create(settings.home / "work");
}

Result<vmm::Machine> Host::machine_for(const catalog::Blueprint& blueprint) {
  if (const std::string ours = TRY(vmm.get())->compatibility(); blueprint.compatibility != ours) {
    const auto remedy = vmm::settings_to_restore(blueprint.compatibility, ours);
    return fail(Fault::conflict, "it was captured on '{}', and this host runs '{}'{}",
                blueprint.compatibility, ours,
                remedy ? fmt::format("; to use it, set {}, and restart the daemon", *remedy) : "");
  }
  vmm::Machine machine{.size = blueprint.size,
                       .confinement = settings.confinement,
                       .network_rate = settings.network_rate};
  for (const std::string& digest : blueprint.layers) {
    machine.layers.push_back(TRY(layers.verified(digest)));
  }
  return machine;
}

}  // namespace unclone::sandbox
