// The folders in which container engines keep their images. An overlay cannot write to another
// overlay, so each of them is covered with its own folder in the root's upper layer. Its files keep
// their place on the disk, and thereby in a template's layer, in a diff and in a scan.
#pragma once

#include <filesystem>

#include "base/result.h"

namespace unclone::agent {

class ContainerStorage {
 public:
  /// A folder that cannot be made, or that is a link or a mount, is left as it is.
  Result<void> mount();

  /// Users get their folders only once an engine that runs without root is installed.
  Result<void> mount_for_new_users();

 private:
  /// Of /etc/passwd, when its users got their folders.
  std::filesystem::file_time_type users_changed_;
};

}  // namespace unclone::agent
