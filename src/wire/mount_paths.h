// Where no volume may be mounted. The host checks a path as it is given, and the agent once more
// after following the guest's links, such as /var/run.
#pragma once

#include <array>
#include <string_view>

#include "base/result.h"

namespace unclone::wire {

/// Whether one of two absolute paths is the other, or lies in it.
inline bool paths_overlap(std::string_view one, std::string_view other) {
  if (one.size() > other.size()) std::swap(one, other);
  return other.starts_with(one) &&
         (one == "/" || other.size() == one.size() || other[one.size()] == '/');
}

/// Refuses what the kernel and the agent need, and where the agent writes what no other sandbox may
/// see.
inline Result<void> check_is_free_for_mount(std::string_view path) {
  constexpr std::array kGuestsOwn = {"/proc",
                                     "/sys",
                                     "/dev",
                                     "/run/secrets",
                                     "/run/unclone",
                                     "/run/systemd",
                                     "/etc/ssh",
                                     "/etc/unclone",
                                     "/etc/machine-id",
                                     "/etc/hostname",
                                     "/etc/hosts",
                                     "/lib",
                                     "/usr/lib/unclone",
                                     "/var/lib/dbus",
                                     "/var/lib/systemd"};
  for (const std::string_view own : kGuestsOwn) {
    if (paths_overlap(path, own))
      return fail(Fault::invalid, "the guest needs {} for itself; choose a path such as /data",
                  own);
  }
  return {};
}

}  // namespace unclone::wire
