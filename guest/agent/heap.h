// The agent's own `new` and `delete`.
#pragma once

namespace unclone::agent {

/// For a child that was forked without the C library's knowing. Another thread may have had a lock
/// of the heap just then, so the child takes its memory from the kernel, and gives none back.
void leave_heap_alone();

}  // namespace unclone::agent
