// Building, sizing and removing templates for clients. A build is admitted like a sandbox.
#pragma once

#include <atomic>
#include <functional>

#include "service/capacity/admission.h"
#include "service/capacity/quotas.h"
#include "service/steps/snapshot_upkeep.h"
#include "templates/build_options.h"
#include "vm/factory.h"

namespace unclone::service {

inline constexpr std::size_t kMostBuilds = 8;

inline constexpr std::size_t kMostBuildsOfATenant = 2;

struct TemplateOperations {
  /// Runs `job` on a thread of its own, unless too many builds are under way. It is given its
  /// permit among its tenant's, which is free again once that is dropped.
  Result<void> start_build_job(const std::string& tenant, std::function<void(Fd permit)> job) const;
  /// `admitted` is called once the tenant's quota and the host have room for the build's VMs.
  Result<catalog::Template> build(const std::string& tenant, const image::Recipe& recipe,
                                  templates::BuildOptions options,
                                  const std::function<void()>& admitted) const;
  /// Returns the template that `tenant` knows by that name, with its new size of pool.
  Result<catalog::Template> resize_pool(const std::string& tenant, const std::string& name,
                                        std::int64_t size) const;
  /// Ends a template. Its sandboxes run on.
  Result<void> remove(const catalog::Template& built) const;

  const config::Config& config;
  snapshots::Repository& repository;
  catalog::Database& database;
  vm::Factory& vms;
  Events& events;
  std::atomic<bool>& sweep_due;
  DiskSpace& disk_space;
  const Quotas& quotas;
  const Admission& admission;
  const SnapshotUpkeep& upkeep;

 private:
  Result<Fd> take_build_permit(const std::string& tenant) const;
  Result<std::shared_ptr<void>> claim_template_name(const std::string& tenant,
                                                    const std::string& name) const;
};

}  // namespace unclone::service
