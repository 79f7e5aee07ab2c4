#include "sandbox/host.h"

#include "base/file.h"
#include "catalog/sqlite.h"
#include "sandbox/accelerator.h"

namespace unclone::sandbox {

Result<std::unique_ptr<Host>> Host::open(Settings settings, Progress progress) {
  const Path home = settings.home;
  const image::Cache cache(settings.cache);
  std::unique_ptr<vmm::Vmm> vmm = TRY(choose_vmm(settings, progress));
  TRY(make_folders(home));
  std::unique_ptr<catalog::Database> database = TRY(catalog::open_sqlite(home / "catalog.db"));
  store::Store store = TRY(store::Store::open(home / "store", home / "master.key"));
  return std::unique_ptr<Host>(
      new Host{std::move(settings), std::move(progress), cache, std::move(vmm), std::move(database),
               image::Layers(home / "layers"), Shelf(std::move(store), home / "work")});
}

Result<WorkFolder> Host::make_work_folder() const {
  return WorkFolder::create(settings.home / "work");
}

Result<vmm::Machine> Host::machine_for(const catalog::Blueprint& blueprint) {
  if (blueprint.compatibility != vmm->compatibility()) {
    return fail(Fault::conflict, "it was captured on '{}', and this host runs '{}'",
                blueprint.compatibility, vmm->compatibility());
  }
  vmm::Machine machine{blueprint.size, {}};
  for (const std::string& digest : blueprint.layers) {
    machine.layers.push_back(TRY(layers.verified(digest)));
  }
  return machine;
}

}  // namespace unclone::sandbox
