// A new sandbox from a template or a stored snapshot.
#pragma once

#include "service/birth.h"

namespace unclone::service {

struct CreateRequest {
  std::string tenant;
  /// One of the two. The caller has checked that the tenant may see the snapshot.
  std::string template_name;
  std::optional<SnapshotId> snapshot;
  /// Another size than the template's, which is baked once.
  std::optional<std::uint32_t> cpus;
  std::optional<std::uint64_t> memory;
  bool wait_for_bake = true;
  Wishes wishes;
  /// While the sandbox exists, the same key and digest return it instead of making another.
  std::optional<std::string> idempotency_key;
  std::string request_digest;
  /// A bake that is not over by then goes on, and the create fails. Our clients wait 30 minutes.
  Deadline bake_deadline = 25min;
  /// Boots on the snapshot's disk, without its memory.
  bool cold = false;
};

Result<SandboxRecord> create(Service& service, const CreateRequest& request);

/// Only waits for the bake that such a create needs.
Result<void> prepare_create(Service& service, const CreateRequest& request);

}  // namespace unclone::service
