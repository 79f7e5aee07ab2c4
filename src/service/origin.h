// What a sandbox starts from: a stored snapshot as it is, or a boot on its disk.
#pragma once

#include "service/steps.h"

namespace unclone::service {

/// Ready for `start_clone`. It boots if `cold` says so, or if the snapshot has no memory.
Result<std::shared_ptr<const sandbox::Snapshot>> load_origin(Service& service,
                                                             const SandboxRecord& sandbox,
                                                             const SnapshotRecord& origin,
                                                             bool cold);

/// For the error of a start from `origin`. It records damage, and names --cold if that would help.
Error explain_failed_start(Service& service, const SnapshotRecord& origin, bool cold, Error error);

}  // namespace unclone::service
