// How this host runs sandboxes.
#pragma once

#include <optional>

#include "base/deadline.h"
#include "base/result.h"
#include "vmm/vmm.h"

namespace unclone::sandbox {

struct Settings {
  /// From the UNCLONE_* variables, with defaults for those that are unset.
  static Result<Settings> from_environment();

  /// All state. Only its owner may enter it.
  Path home;
  /// What was built from public packages.
  Path cache;
  /// Empty to use KVM where it is proven to work.
  std::optional<vmm::Accelerator> accelerator;
  Milliseconds renewal_timeout = 20s;
  Milliseconds freeze_timeout = 10s;
  Milliseconds boot_timeout = 180s;
};

}  // namespace unclone::sandbox
