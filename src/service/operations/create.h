// A new sandbox from a template or a stored snapshot.
#pragma once

#include "service/capacity/first_bakes.h"
#include "service/operations/image_templates.h"
#include "service/steps/baker.h"
#include "service/steps/mounts.h"
#include "service/steps/new_sandboxes.h"
#include "service/steps/origins.h"

namespace unclone::service {

struct CreateRequest {
  std::string tenant;
  /// One of the two. The caller has checked that the tenant may see the snapshot. The name may
  /// also be an image's, "docker://NAME".
  std::string template_name;
  std::optional<SnapshotId> snapshot;
  /// Another size than the template's, which is baked once.
  std::optional<std::uint32_t> cpus;
  std::optional<std::uint64_t> memory;
  bool wait_for_bake = true;
  SandboxOptions options;
  /// While the sandbox exists, the same key and digest return it instead of making another.
  std::optional<std::string> idempotency_key;
  std::string request_digest;
  /// A bake that is not over by then goes on, and the create fails. Our clients wait 30 minutes.
  Deadline bake_deadline = 25min;
  /// Boots on the snapshot's disk, without its memory.
  bool cold = false;
  /// Hears of the bake that it waits for. It must not block.
  Progress progress;
  /// Their volumes are named, and found by the create. Those that its snapshot had do not count.
  std::vector<catalog::Mount> mounts;
  std::optional<std::string> name;
  /// The host's owner asks, so an image may be from any registry, and need the host's logins.
  bool by_owner = false;
};

struct Create {
  Result<SandboxRecord> operator()(const CreateRequest& request) const;
  /// Only waits for the bake that such a create needs.
  Result<void> prepare(const CreateRequest& request) const;
  /// What its sandbox would mount.
  Result<std::vector<catalog::Mount>> plan_mounts(const CreateRequest& request) const {
    return mounts.plan(request.tenant, request.mounts, request.options.may_mount_host_folders);
  }

  snapshots::Repository& repository;
  catalog::Database& database;
  const store::Store& store;
  vm::Factory& vms;
  vm::Network& network;
  const NodeRole& node_role;
  Events& events;
  NamedLocks& locks;
  InstanceTable& instances;
  DiskSpace& disk_space;
  Pool& pool;
  LoadedSnapshots& loaded;
  FirstBakes& first_bakes;
  const Quotas& quotas;
  const Admission& admission;
  const Origins& origins;
  const Baker& baker;
  const NewSandboxes& new_sandboxes;
  const Mounts& mounts;
  const ImageTemplates& image_templates;
  const Grants& grants;

 private:
  Result<SnapshotRecord> find_stored(const CreateRequest& request, const SnapshotId& id) const;
  Result<catalog::Template> find_template(const CreateRequest& request, bool wait) const;
  Result<std::vector<SnapshotRecord>> bakes_for(const CreateRequest& request, bool wait) const;
  Result<std::vector<SnapshotRecord>> wait_for_bakes(const CreateRequest& request) const;
  Result<SnapshotRecord> choose_origin(const CreateRequest& request) const;
  bool suits_pool(const SnapshotRecord& origin, const SandboxOptions& options) const;
  Result<std::optional<SandboxRecord>> create_from_pool(SandboxRecord record,
                                                        const SnapshotRecord& origin,
                                                        const SandboxOptions& options) const;
  Result<SandboxRecord> create_from(const SnapshotRecord& origin,
                                    const CreateRequest& request) const;
  Result<SandboxRecord> create_new(const CreateRequest& request) const;
};

}  // namespace unclone::service
