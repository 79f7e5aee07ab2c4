// What is left of a secret once nothing uses it any more.
//
// The kernel zeroes what it frees (init_on_free), and so does the agent. This is about the rest.
#pragma once

namespace unclone::agent {

/// Has the kernel free now what it would free in a while, and clears the agent's stack.
void clear_stale_copies();

}  // namespace unclone::agent
