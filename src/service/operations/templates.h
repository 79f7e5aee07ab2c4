// Building, sizing and removing templates for clients. A build is admitted like a sandbox.
#pragma once

#include <atomic>
#include <functional>

#include "base/process/tasks.h"
#include "service/capacity/admission.h"
#include "service/capacity/build_queue.h"
#include "service/capacity/quotas.h"
#include "service/steps/snapshot_upkeep.h"
#include "templates/build_options.h"
#include "vm/factory.h"

namespace unclone::service {

struct TemplateOperations {
  /// Runs `job` on a thread of its own at once, unless the queue is full.
  Result<void> start_build_job(const std::string& tenant,
                               std::function<void(BuildQueue::Place&)> job) const;
  /// `accepted` is called unless the build is refused outright. The build then waits for its turn
  /// and for memory, and tells the options' progress so.
  Result<catalog::Template> build(BuildQueue::Place& place, const image::Recipe& recipe,
                                  templates::BuildOptions options,
                                  const std::function<void()>& accepted = {}) const;
  /// Returns the template that `tenant` knows by that name, with its new size of pool.
  Result<catalog::Template> resize_pool(const std::string& tenant, const std::string& name,
                                        std::int64_t size) const;
  /// Returns the build with all the tags that it has now.
  Result<catalog::Template> assign_tags(const catalog::Template& built,
                                        std::span<const std::string> tags) const;
  /// From any build of its template. A tag that none has is passed over.
  Result<void> remove_tags(const catalog::Template& built, std::span<const std::string> tags) const;
  Result<void> make_private(const catalog::Template& built) const;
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
  mutable BuildQueue queue{kMostRunningBuildsOfATenant * config.host.max_image_size,
                           4 * image::RecipeFiles::kMostNameBytes};
  mutable Tasks jobs{2 * kMostBuilds};

 private:
  Result<std::shared_ptr<Charge>> wait_for_room(const SandboxRecord& like,
                                                const templates::BuildOptions& options) const;
  Result<std::shared_ptr<void>> claim_template_name(const std::string& tenant,
                                                    const std::string& name,
                                                    std::span<const std::string> tags) const;
};

}  // namespace unclone::service
