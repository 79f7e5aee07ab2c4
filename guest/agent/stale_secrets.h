// What is left of a secret once nothing uses it any more.
//
// The kernel zeroes what it frees (init_on_free), and so does the agent. This is about the rest.
#pragma once

namespace unclone::agent {

/// The part of this thread's that is no longer in use.
void clear_stack();

/// Has the kernel free now what it would free in a while, and clears the agent's stack.
void clear_stale_copies();

}  // namespace unclone::agent
