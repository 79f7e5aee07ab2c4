// What stands in for namespaces and a root of its own, where a cell cannot have them. Landlock
// needs no privilege. It closes all other files, and the memory of all other processes.
#pragma once

#include <map>

#include "base/io/fd.h"
#include "jail/needs.h"

namespace unclone::jail {

/// 0 if the kernel has no Landlock.
int landlock_version();

/// The inherited files may be opened again. Closed if the kernel has no Landlock.
Result<Fd> make_landlock_rules(const Needs& needs, const std::map<int, int>& inherited);

/// Binds the calling thread by the rules, if there are any.
bool obey(const Fd& rules);

}  // namespace unclone::jail
