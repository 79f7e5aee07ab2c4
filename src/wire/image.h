// The call that makes a booted guest behave as its image asks.
#pragma once

#include <string>
#include <vector>

#include "wire/lifecycle.h"

namespace unclone::wire {

/// For the calls that Unclone makes on its own account: an empty user is the image's.
inline constexpr const char* kRoot = "root";

/// On the kernel's command line: how many of the read-only disks make up the root, if not all do.
inline constexpr const char* kRootLayersVariable = "unclone_root_layers";

/// Made once, in a bake, when the guest has its identity and before its processes start.
struct ApplyImage {
  static constexpr Kind kKind = Kind::apply_image;
  using Reply = Done;
  /// For the calls that name none. "NAME", "UID" or either with ":GROUP"; empty for root.
  std::string user;
  /// Where commands and relative paths start. It is made if it is missing. Empty for the home.
  std::string directory;
  /// The image's own init, such as systemd. Empty for none.
  std::vector<std::string> init;
};

}  // namespace unclone::wire
