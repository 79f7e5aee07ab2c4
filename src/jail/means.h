// What this process can confine a program with. It is tried, as a security module or a container
// may forbid what the kernel has and the capabilities allow.
#pragma once

#include <string>

#include "base/result.h"
#include "jail/settings.h"

namespace unclone::jail {

struct Means {
  /// The best first.
  enum class Kind : std::uint8_t { root, user_namespace, landlock, seccomp_alone };

  /// Found once. A passing shortage is a failure, so that it cannot weaken every later cell.
  static Result<Means> of_host();

  /// Refuses seccomp alone, unless the owner has allowed it.
  Result<void> check(const Settings& settings) const;

  Kind kind = Kind::root;
  /// Why the better kinds cannot be had.
  std::string obstacles;
};

}  // namespace unclone::jail
