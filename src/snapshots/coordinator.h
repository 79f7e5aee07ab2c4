// What a host must agree on with the other hosts that share its store and its catalog.
#pragma once

#include <memory>

#include "base/io/work_folder.h"

namespace unclone::snapshots {

/// Held until it is dropped.
using Lock = std::shared_ptr<void>;

/// The object that marks a store as a fleet's. Its description is the fleet's ID.
inline constexpr const char* kFleetMark = "fleet";

/// This base class is a single host, which has nobody to agree with. A fleet's Membership
/// overrides it.
class Coordinator {
 public:
  Coordinator() = default;
  Coordinator(const Coordinator&) = delete;
  Coordinator& operator=(const Coordinator&) = delete;
  virtual ~Coordinator() = default;

  virtual bool is_fleet() const { return false; }
  /// Keeps out the other nodes. Fails with Fault::timeout if one still has it at the deadline.
  virtual Result<Lock> lock(const std::string& /*name*/, Deadline, Sharing) const { return Lock(); }
  /// Refuses while this process's lease has run out.
  virtual Result<void> check_lease() const { return {}; }
  /// Whether any node has such an edition. What it needs must stay during a rolling upgrade.
  virtual bool has_edition(const std::string& /*edition*/) { return false; }
};

}  // namespace unclone::snapshots
