#include "sandbox/host.h"

#include "base/file.h"
#include "catalog/sqlite.h"

namespace unclone::sandbox {

Result<std::unique_ptr<Host>> Host::open(const Settings& settings, const Progress& progress) {
  const Path home = settings.home;
  const image::Cache cache(settings.cache);
  TRY(make_folders(home));
  std::unique_ptr<catalog::Database> database = TRY(catalog::open_sqlite(home / "catalog.db"));
  store::Store store = TRY(store::Store::open(home / "store", home / "master.key"));
  // NOLINTNEXTLINE(modernize-make-unique): its members cannot be moved
  return std::unique_ptr<Host>(new Host{settings, progress, cache, ChosenVmm(settings, progress),
                                        std::move(database), image::Layers(home / "layers"),
                                        Shelf(std::move(store), home / "work")});
}

Result<WorkFolder> Host::make_work_folder() const {
  return WorkFolder::create(settings.home / "work");
}

Result<vmm::Machine> Host::machine_for(const catalog::Blueprint& blueprint) {
  if (const std::string ours = TRY(vmm.get())->compatibility(); blueprint.compatibility != ours) {
    return fail(Fault::conflict, "it was captured on '{}', and this host runs '{}'",
                blueprint.compatibility, ours);
  }
  vmm::Machine machine{blueprint.size, {}};
  for (const std::string& digest : blueprint.layers) {
    machine.layers.push_back(TRY(layers.verified(digest)));
  }
  return machine;
}

}  // namespace unclone::sandbox
