#include "agent/stale_secrets.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "base/secret.h"

namespace unclone::agent {

[[gnu::noinline]] void clear_stack() {
  std::array<char, std::size_t{96} << 10> below;  // NOLINT(*-member-init)
  wipe(below);
}

void clear_stale_copies() {
  clear_stack();
  // Moving no pages drains each CPU's batch of those that are waiting to be freed, and waits for
  // the readers that keep an ended process's remains.
  ::syscall(SYS_move_pages, 0, 0, nullptr, "", nullptr, 0);
  ::syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0);
}

}  // namespace unclone::agent
