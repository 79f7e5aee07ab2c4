#include "bench/rig.h"

#include "base/process/host_memory.h"

namespace unclone::bench {

config::Settings own_settings(const Plan& plan, const WorkFolder& folder) {
  config::Settings settings = plan.repository.settings;
  settings.home = folder.path();
  settings.master_key_file.clear();
  settings.master_key_command.clear();
  settings.s3.reset();
  settings.fleet.reset();
  settings.stream = false;
  return settings;
}

Result<std::unique_ptr<Rig>> Rig::open(const Plan& plan, std::optional<std::uint64_t> memory_limit,
                                       const std::optional<net::Settings>& network) {
  if (!memory_limit) memory_limit = TRY(read_host_memory()).available;
  auto rig = std::make_unique<Rig>();
  const catalog::Template& built = rig->built_ = plan.built;
  const WorkFolder& folder = rig->home_.emplace(TRY(plan.repository.settings.make_work_folder()));
  config::Config config{.host = own_settings(plan, folder), .memory_limit = *memory_limit};
  if (network) config.host.network = *network;
  std::unique_ptr<daemon::Host> own = TRY(daemon::Host::open(config.host, plan.vms.progress));
  for (const std::string& digest : built.content.layers) {
    TRY(own->repository.layers.local.add(TRY(plan.repository.layers.get(digest)), digest,
                                         TRY(config.host.make_work_folder())));
  }
  TRY(catalog::put_template(*own->repository.database, built));
  TRY(templates::Bakes(own->repository, own->vms, built, catalog::kOwner).get());

  rig->service_ = std::make_unique<service::Service>(config, own->repository, own->vms,
                                                     [](const service::Event&) {});
  rig->host_ = std::move(own);
  rig->service_->launcher.vms_outlive_us = false;
  return rig;
}

Result<SandboxId> Rig::create(std::optional<std::uint64_t> memory) {
  return TRY(service_->create(
                 {.tenant = catalog::kOwner, .template_name = built_.name(), .memory = memory}))
      .id;
}

Result<void> Rig::remove_all() {
  for (const auto& [id, instance] : service_->instances.all()) TRY(service_->remove(id));
  return {};
}

}  // namespace unclone::bench
