// A service with the same code and the same kind of disk as the daemon's, whose VMs die with it.
#pragma once

#include "bench/parts.h"
#include "daemon/host.h"
#include "service/service.h"

namespace unclone::bench {

/// The host's settings for a home in `folder`, with a store and a key that are its own.
config::Settings own_settings(const Plan& plan, const WorkFolder& folder);

class Rig {
 public:
  /// It has a home of its own, in which the plan's template is made known and baked.
  /// Without a limit, it may use the memory that is available now.
  static Result<std::unique_ptr<Rig>> open(const Plan& plan,
                                           std::optional<std::uint64_t> memory_limit = {},
                                           const std::optional<net::Settings>& network = {});

  /// The same plan, in its own home.
  Plan own(const Plan& plan) {
    return {host_->repository, host_->vms, built_, plan.rounds, plan.report};
  }
  service::Service& service() { return *service_; }
  const catalog::Template& built() const { return built_; }

  /// In the template's own size, unless `memory` gives another.
  Result<SandboxId> create(std::optional<std::uint64_t> memory = {});
  vm::Guest& guest(const SandboxId& id) { return service_->instances.find(id)->guest(); }
  /// Waits for the standby that a create has ordered, whose start would slow the next sample.
  void settle() { host_->vms.standbys.wait(vm::kCallTimeout); }
  Result<void> remove_all();

 private:
  std::optional<WorkFolder> home_;
  std::unique_ptr<daemon::Host> host_;
  std::unique_ptr<service::Service> service_;
  catalog::Template built_;
};

}  // namespace unclone::bench
