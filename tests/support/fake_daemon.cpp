#include "support/fake_daemon.h"

#include <elf.h>

#include "base/bytes.h"
#include "base/io/file.h"
#include "catalog/sql/sqlite.h"
#include "templates/bakes.h"
#include "wire/codec.h"

namespace unclone::fake {
namespace {

class SteppedCatalog final : public catalog::Database {
 public:
  SteppedCatalog(World& world, const Path& file)
      : world_(&world), real_(must(catalog::open_sqlite(file))) {}

  Result<std::vector<catalog::Row>> run(std::string_view sql,
                                        const std::vector<catalog::Value>& parameters) override {
    if (depth() == 0 && !sql.starts_with("SELECT")) TRY(world_->step("write to the catalog"));
    return real_->run(sql, parameters);
  }

  Result<void> transact(const std::function<Result<void>()>& work) override {
    return real_->transact([&]() -> Result<void> {
      ++depth();
      Result<void> done = work();
      return --depth() == 0 && done ? world_->step("commit") : done;
    });
  }

 private:
  static int& depth() {
    thread_local int transactions = 0;
    return transactions;
  }

  World* world_;
  std::unique_ptr<catalog::Database> real_;
};

std::unique_ptr<daemon::Host> open_fake_host(World& world, const Path& home) {
  // It is never run, so its header is enough.
  const Path kernel = home.parent_path() / "kernel";
  must(write_file(kernel,
                  bytes_of(Elf64_Ehdr{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64},
                                      .e_type = ET_EXEC,
                                      .e_machine = EM_X86_64})));
  const config::Settings settings{.home = home,
                                  .cache = home.parent_path() / "cache",
                                  .kernel = {kernel},
                                  .standby_vmms = 0,
                                  .network = {.open = false}};
  store::Store store = must(store::Store::open(settings.store_settings()));
  return std::make_unique<daemon::Host>(
      settings, nullptr, std::make_shared<SteppedCatalog>(world, settings.catalog_file()),
      std::move(store), [](Tell /*kind*/, std::string_view /*text*/) {}, world.make_vmm());
}

}  // namespace

Daemon::Daemon(Remains remains)
    : home_(std::move(remains.home)),
      host_(open_fake_host(world, home_ / "home")),
      service({.host = host_->repository.settings, .memory_limit = kGiB, .disk_reserve = 0},
              host_->repository, host_->vms, [](const service::Event& /*event*/) {}) {
  must(service.recovery.run(
      [&](const Path& parent) { return world.make_orphans(remains.vms, parent); }, [] {}));
  for (const SandboxId& id : service.leftovers.ids()) must(service.reaper.settle_leftover(id));
}

Remains Daemon::remains() {
  Remains left{.vms = world.vms()};
  std::filesystem::copy(home_ / "home", left.home / "home",
                        std::filesystem::copy_options::recursive);
  return left;
}

catalog::Template Daemon::seed_template() {
  const catalog::Template built{
      catalog::kOwner, "a build", 0, {{.name = "seed", .size = {1, 128 * kMiB}}}, 1};
  must(catalog::put_template(service.database, built));
  const std::string software = must(templates::guest_software(service.config.host));
  store_seed({.template_name = built.name(),
              .build = built.build,
              .bake = "for tenant default, 1 cpus, 128 MiB, 8192 MiB of disk, fake, " + software},
             128 * kMiB);
  return built;
}

SnapshotId Daemon::store_seed(catalog::SnapshotRecord record, std::uint64_t memory) {
  snapshots::Snapshot snapshot{
      .manifest = {.id = SnapshotId::random(),
                   .blueprint = {.size = {1, memory}, .compatibility = "fake"}},
      .devices = wire::encode(GuestState{"the seed"}),
      .disk = must(delta::stack_of_file(must(make_memory_file("disk", kPageSize))))};
  must(snapshots::flatten(snapshot));
  record.tenant = catalog::kOwner;
  record.manifest = snapshot.manifest;
  must(host_->repository.storage.save(snapshot, record));
  must(catalog::add_snapshot(service.database, record));
  return record.id();
}

}  // namespace unclone::fake
