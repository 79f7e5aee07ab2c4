// The terms on which a program is confined.
#pragma once

#include <cstdint>
#include <string>

namespace unclone::jail {

struct Settings {
  /// VMMs get the user and group IDs from this one on. No account or container may use them.
  std::uint32_t first_id = 0x7100'0000;
  /// Bytes a second that a VMM may read, and may write. 0 for no limit.
  std::uint64_t disk_rate = 0;
  /// Programs start even on a host that has no way to keep them out of the home.
  bool allow_unconfined = false;
  /// When the cores are all busy, one tenant's cells together get as much of them as another's. A
  /// cell without one counts as a tenant of its own.
  std::string tenant;
};

}  // namespace unclone::jail
