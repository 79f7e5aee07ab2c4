// How an image may be reached.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/secret.h"
#include "jail/settings.h"

namespace unclone::oci {

struct Access {
  /// "USER:PASSWORD" for the registry.
  std::optional<Secret> credentials;
  /// Without credentials, those of `docker login` and `podman login` on this host are used.
  /// This also allows the host's credential helpers and client certificates.
  bool host_logins = false;
  /// The registries, as "HOST:PORT", that may speak plain HTTP or have an unverified certificate.
  std::vector<std::string> insecure;
  /// The most that the image's files may hold together. Files count in whole blocks of 4 KiB, with
  /// their holes, even if a later layer deletes them. The layers' tars, packed and unpacked, have
  /// the same limit. Past it, the fault is Fault::too_large.
  std::uint64_t largest = 0;
  /// For skopeo, which runs in a cell.
  jail::Settings confinement;
};

}  // namespace unclone::oci
