// The steps by which a new process enters its cell. They run in the child, in our memory, so they
// make system calls and nothing else. Each returns null, or what it could not do.
#pragma once

#include <linux/filter.h>
#include <sched.h>
#include <sys/resource.h>

#include <span>

#include "jail/root.h"

namespace unclone::jail {

/// Those that every cell with a root has.
inline constexpr std::uint64_t kNamespaces =
    CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS;

const char* cap_resource(int resource, rlim_t most);
const char* move_in(const Root& root);
const char* become_user(std::uint32_t id);
/// Of that user namespace, with mounts of its own. It cannot undo those that it had before.
const char* become_root_inside(int users);
/// What is done with any privileges, or with none.
const char* give_up_powers(const Needs& needs, std::span<sock_filter> own_filter);

}  // namespace unclone::jail
