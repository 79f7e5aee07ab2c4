// The process that stops a node's VMs while its lease has run out, and lets them go on once it is
// renewed. It needs neither the daemon nor the database, so it works when they are dead or hung.
//
// The daemon tells it through files in the home. It stops every VM that it was not told to spare.
#pragma once

#include "base/io/fd.h"
#include "config/settings.h"

namespace unclone::fleet {

/// The first of two arguments that make the program a watchdog. The second is the home.
inline constexpr const char* kWatchdogCommand = "--watchdog";

/// The daemon's side.
class Watchdog {
 public:
  static Result<Watchdog> start(const config::Settings& settings);

  /// Starts another if the last has died.
  Result<void> keep_running() const;
  /// VMs may run until then.
  Result<void> extend(std::int64_t until_uptime_ms) const;
  /// And no longer than they might already.
  Result<void> shorten(std::int64_t until_uptime_ms) const;

  /// For the VM in a folder of that name, while its sandbox counts against no limit.
  Result<void> spare(const std::string& folder, bool spared) const;
  /// Forgets the VMs that are gone.
  Result<void> tidy() const;

 private:
  Watchdog(config::Settings settings, Fd until)
      : settings_(std::move(settings)), until_(std::move(until)) {}

  config::Settings settings_;
  Fd until_;
};

/// The watchdog's side. Only the process that started it returns. The watchdog itself ends once the
/// home has neither a daemon nor a VM.
Result<void> run_watchdog(const Path& home);

}  // namespace unclone::fleet
