// What the host's container tools know about a registry. skopeo cannot look for it from its cell.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "base/secret.h"

namespace unclone::oci {

/// From registries.conf, as skopeo would read it for this user.
struct HostSettings {
  static HostSettings for_registry(const std::string& host);

  /// What `docker login` and `podman login` have for `hosts`, as skopeo's auth file. This runs the
  /// host's credential helpers.
  Result<Secret> logins() const;

  /// The registry and its mirrors.
  std::vector<std::string> hosts;
  std::vector<std::string> credential_helpers;
};

/// This user's folder of settings, which may not exist.
Path users_container_settings();

}  // namespace unclone::oci
