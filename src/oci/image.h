// Users' OCI images, as read-only layers for guests. An image is not trusted.
//
// Sources: a registry (through skopeo, under the host's /etc/containers/policy.json), an OCI layout
// as a folder or a tar, and the output of `docker save`. Tars and layers may be plain, or in gzip,
// zstd, xz or bzip2. Of several platforms, linux/amd64 is taken. Foreign and encrypted layers,
// Docker's schema 1 and digests other than SHA-256 are refused. bounds.h has the fixed limits.
//
// Kept: owners, modes, times, links, devices, FIFOs, holes, and the extended attributes user.*,
// security.*, trusted.* and system.posix_acl_*. Dropped: trusted.overlay.* and character devices
// 0:0, which would be commands to the guest's overlay, and ACLs in tar's text form. Every path is
// resolved inside the image, and nothing is unpacked into the host's folders.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/io/work_folder.h"
#include "base/progress.h"
#include "base/secret.h"
#include "jail/settings.h"
#include "oci/access.h"
#include "oci/manifest.h"
#include "oci/reference.h"

namespace unclone::oci {

/// An image whose manifest and configuration have been read, and whose layers may not have been.
class Image {
 public:
  /// Refuses an image that is not for linux/amd64, or whose manifest shows it to be too large.
  /// `work`, and whatever `progress` refers to, must last as long as the image.
  static Result<Image> open(const Reference& reference, const Access& access,
                            const WorkFolder& work, const Progress& progress);

  /// The same for two images only if their files and configurations are, from whichever source.
  /// 64 hex digits. Until write_layer() succeeds it is a claim, which anyone who has seen an
  /// image's configuration can make: do not let it find another tenant's layer.
  const std::string& digest() const { return digest_; }
  const Configuration& configuration() const { return configuration_; }

  /// Writes a sparse ext4 file system that has the image's files in its folder "upper", without
  /// wire::kPerMachineFiles. Every blob is checked against its digest. The same image gives the
  /// same bytes, and they hold nothing of a file that a later layer deleted or replaced.
  /// A registry's layers are downloaded only now. `work` needs room for the image, packed and not.
  Result<void> write_layer(const Path& file) const { return write_layer_(file); }

 private:
  Image() = default;

  std::string digest_;
  Configuration configuration_;
  std::function<Result<void>(const Path&)> write_layer_;
};

}  // namespace unclone::oci
