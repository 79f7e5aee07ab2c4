// Guests can grow faster than anything can be parked. While the host is short of memory or disk, or
// a tenant is past its max_disk, those that grow are held still.
#pragma once

#include "service/service.h"

namespace unclone::service {

class ShortageWatch {
 public:
  explicit ShortageWatch(Service& service) : service_(&service) {}

  /// Holds guests, and lets them go. It waits neither for a guest nor for the catalog.
  void look();

 private:
  /// Whether the host's memory has dwindled since this last said so.
  bool memory_is_falling();

  Service* service_;
  std::uint64_t available_ = 0;
};

/// Records the disks of the sandboxes whose tenants have a max_disk, and notes who is past it.
Result<void> measure_tenants(Service& service);

/// For a VM that has paused itself at a write which the host's disk refused: tries it again.
Result<void> retry_write(Service& service, const SandboxId& id);

}  // namespace unclone::service
