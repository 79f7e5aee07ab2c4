// Making the host agree with the catalog, after the last daemon ended in whatever way.
#pragma once

#include "service/service.h"

namespace unclone::service {

/// Puts the VMs and disks of sandboxes among the leftovers, marks as lost those that ran and have
/// no VM, kills every other VM that was left behind, and forgets the sandboxes that were still
/// starting. It waits for no VM. `strays_are_gone` is called once those others have been killed.
Result<void> recover(Service& service, const std::function<void()>& strays_are_gone);

}  // namespace unclone::service
