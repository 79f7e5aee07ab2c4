// The process that stops a node's VMs while its lease has run out, and lets them go on once it is
// renewed. It needs neither the daemon nor the database, so it works when they are dead or hung.
//
// The daemon tells it through files in the home. It stops every VM that it was not told to spare.
#pragma once

#include "base/fd.h"
#include "sandbox/settings.h"

namespace unclone::sandbox {

/// The first of two arguments that make the program a warden. The second is the home.
inline constexpr const char* kWardenCommand = "--warden";

/// The daemon's side.
class Warden {
 public:
  static Result<Warden> appoint(const Settings& settings);

  /// Starts another if the last has died.
  Result<void> keep_on_duty() const;
  /// VMs may run until then.
  Result<void> extend(std::int64_t until_uptime_ms) const;
  /// And no longer than they might already.
  Result<void> shorten(std::int64_t until_uptime_ms) const;

  /// For the VM in a folder of that name, while its sandbox counts against no limit.
  Result<void> spare(const std::string& folder, bool spared) const;
  /// Forgets the VMs that are gone.
  Result<void> tidy() const;

 private:
  Warden(Settings settings, Fd until) : settings_(std::move(settings)), until_(std::move(until)) {}

  Settings settings_;
  Fd until_;
};

/// The warden's side. Only the process that started it returns. The warden itself ends once the
/// home has neither a daemon nor a VM.
Result<void> stand_guard(const Path& home);

}  // namespace unclone::sandbox
