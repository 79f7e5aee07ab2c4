#include "agent/stale_secrets.h"

#include <fcntl.h>
#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <set>

#include "base/io/fd.h"
#include "base/io/file.h"
#include "base/process/memory_map.h"
#include "renew/census.h"

namespace unclone::agent {
namespace {

constexpr std::uint64_t kPage = 4096;
constexpr std::size_t kMostHolders = 256;

[[gnu::noinline]] void clear_stack() {
  std::array<char, std::size_t{96} << 10> below;  // NOLINT(*-member-init)
  wipe(below);
}

Result<void> find_frames(const renew::UserProcess& process, const std::set<std::uint64_t>& wanted,
                         std::vector<wire::Holder>& holders) {
  constexpr std::uint64_t kFrameBits = (std::uint64_t{1} << 55) - 1;
  // Runtimes reserve far more than they use.
  constexpr std::uint64_t kLargestMapping = std::uint64_t{8} << 30;
  const Path folder = fmt::format("/proc/{}", process.live_thread);
  const Fd page_map = TRY(Fd::open(folder / "pagemap", O_RDONLY));
  std::vector<std::uint64_t> entries(8192);
  for (const Mapping& mapping : parse_memory_map(TRY(read_file(folder / "maps")))) {
    if (mapping.end - mapping.start > kLargestMapping) continue;
    for (std::uint64_t page = mapping.start / kPage; page < mapping.end / kPage;) {
      const std::size_t count = std::min(entries.size(), (mapping.end / kPage) - page);
      const std::span raw(reinterpret_cast<char*>(entries.data()), count * sizeof entries[0]);
      const std::size_t got = page_map.read_at(page * sizeof entries[0], raw).value_or(0);
      for (const std::uint64_t entry : std::span(entries).first(got / sizeof entries[0])) {
        if (wanted.contains(entry & kFrameBits) && holders.size() < kMostHolders) {
          holders.push_back({entry & kFrameBits, process.pid, process.program.filename()});
        }
      }
      page += count;
    }
  }
  return {};
}

}  // namespace

void clear_stale_copies() {
  clear_stack();
  // Moving no pages drains each CPU's batch of those that are waiting to be freed, and waits for
  // the readers that keep an ended process's remains.
  ::syscall(SYS_move_pages, 0, 0, nullptr, "", nullptr, 0);
  ::syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0);
}

Result<wire::Holders> perform(const wire::FindHolders& request) {
  const std::set<std::uint64_t> wanted(request.frames.begin(), request.frames.end());
  renew::Census census = TRY(renew::take_census());
  census.push_back({::getpid(), ::getpid(), "unclone-agent"});
  wire::Holders found;
  // The workload runs, so a process may be gone by now.
  for (const renew::UserProcess& process : census) {
    best_effort(find_frames(process, wanted, found.holders));
  }
  return found;
}

}  // namespace unclone::agent
