// Starting a guest from nothing, which only builds and bakes do.
#pragma once

#include "catalog/templates.h"
#include "sandbox/guest.h"
#include "sandbox/host.h"

namespace unclone::sandbox {

/// Boots on the template's layers with an empty disk, and gives the guest an identity.
Result<Guest> boot(Host& host, const catalog::TemplateContent& content);

/// Boots, starts the template's processes, and waits until it is ready.
Result<Guest> boot_warm(Host& host, const catalog::TemplateContent& content);

}  // namespace unclone::sandbox
