// What the operator decides about confinement.
#pragma once

#include <cstdint>

namespace unclone::jail {

struct Settings {
  /// VMMs get the user and group IDs from this one on. No account or container may use them.
  std::uint32_t first_id = 0x7100'0000;
  /// Bytes a second that a VMM may read, and may write. 0 for no limit.
  std::uint64_t disk_rate = 0;
  /// Programs start even on a host that has no way to keep them out of the home.
  bool allow_unconfined = false;
};

}  // namespace unclone::jail
