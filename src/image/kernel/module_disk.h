// The disk from which guests load a kernel's modules on demand. It is what /lib/modules/RELEASE is
// on any machine. A module that nobody asks for takes up no memory.
#pragma once

#include <map>
#include <string>

#include "base/io/work_folder.h"
#include "jail/settings.h"

namespace unclone::image {

/// The files as they are stored, by their relative paths.
using ModuleTree = std::map<Path, std::string>;

/// The modules below `folder`, and the lists that the kernel's build has left with them.
Result<ModuleTree> read_module_tree(const Path& folder);

/// Writes an EROFS image, which also has depmod's indexes.
Result<void> make_module_disk(const ModuleTree& tree, const Path& disk, const WorkFolder& work,
                              const jail::Settings& confinement);

}  // namespace unclone::image
