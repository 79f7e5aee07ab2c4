// Who takes part in a fleet. Each node has a lease, and so has each command that works on the
// fleet's store. A lease's fencing number is never given out again.
#pragma once

#include "catalog/sandboxes.h"

namespace unclone::catalog {

/// Stored: fields may only be appended.
struct NodeTraits {
  /// Empty for a lease that is no node's.
  std::string name;
  /// Where other nodes reach it.
  std::string address;
  /// The kind of its VMM's, which nodes of every version can compare.
  std::string compatibility;
  /// The program's.
  std::string version;
  /// Of the guests' software, and of the templates that the program ships.
  std::vector<std::string> editions;
  /// How many guests it restores at a time.
  std::uint32_t width = 1;
  /// The rest of its VMM's compatibility.
  std::string particulars;
};

/// Stored: fields may only be appended.
struct NodeLoad {
  std::uint64_t memory_limit = 0;
  std::uint64_t free_memory = 0;
  std::uint64_t sandboxes = 0;
  bool draining = false;
  /// Those that it has in memory.
  std::vector<MemoryId> images;
};

struct LeaseRecord {
  std::int64_t fence = 0;
  /// How long a renewal lasts.
  std::int64_t length_ms = 0;
  /// Counts the renewals.
  std::int64_t beat = 0;
  NodeTraits traits;
  NodeLoad load;
};

/// Returns its fencing number.
Result<std::int64_t> take_lease(Database& database, std::int64_t length_ms);
/// False if it has ended.
Result<bool> renew_lease(Database& database, std::int64_t fence, const NodeLoad& load);
/// Oldest first.
Result<std::vector<LeaseRecord>> all_leases(Database& database);

/// Makes it a node's. An earlier lease of the same `home` ends, and its sandboxes pass to this one.
Result<void> become_node(Database& database, std::int64_t fence, const std::string& home,
                         const NodeTraits& traits);

/// Ends a lease and its locks, unless it has been renewed since `lease` was read. Its running
/// sandboxes give up their descendant slots. Returns those, as they now are.
Result<std::vector<SandboxRecord>> end_lease(Database& database, const LeaseRecord& lease);

}  // namespace unclone::catalog
