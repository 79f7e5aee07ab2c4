// Builds that the daemon makes for its clients. Each is admitted like a sandbox of its size.
#pragma once

#include "catalog/templates.h"
#include "sandbox/build_options.h"
#include "service/service.h"

namespace unclone::service {

inline constexpr std::size_t kMostBuilds = 8;
inline constexpr std::size_t kMostBuildsOfATenant = 2;

/// Runs `job` on a thread of its own, unless too many builds are under way. It is given its place
/// among its tenant's, which is free again once that is dropped.
Result<void> start_build_job(Service& service, const std::string& tenant,
                             std::function<void(Fd place)> job);

/// `admitted` is called once the tenant's quota and the host have room for the build's VMs.
Result<catalog::Template> build(Service& service, const std::string& tenant,
                                const image::Recipe& recipe, sandbox::BuildOptions options,
                                const std::function<void()>& admitted);

}  // namespace unclone::service
