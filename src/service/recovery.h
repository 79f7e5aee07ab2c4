// Making the host agree with the catalog, after the last daemon ended in whatever way.
#pragma once

#include "service/service.h"

namespace unclone::service {

/// Adopts the VMs of running sandboxes, marks as lost those that have none, kills every other VM
/// that was left behind, and forgets the sandboxes that were still starting.
/// `strays_are_gone` is called once the VMs that are no sandbox's have been killed.
Result<void> recover(Service& service, const std::function<void()>& strays_are_gone);

}  // namespace unclone::service
