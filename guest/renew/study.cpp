#include "renew/study.h"

#include "base/io/file.h"
#include "base/text/kernel_tables.h"
#include "finders/finders.h"
#include "inspect/draws.h"

namespace unclone::renew {

Census Study::choose(Census everyone) {
  constexpr std::size_t kMostPrograms = 4096;
  if (chosen_.size() > kMostPrograms) chosen_.clear();
  std::erase_if(everyone, [&](const UserProcess& process) {
    const std::string status =
        read_file(fmt::format("/proc/{}/status", process.live_thread)).value_or("");
    // The size of its code changes with each library that it loads, and with most rebuilds.
    const std::uint64_t code =
        number_after(status, "VmExe:").value_or(0) + number_after(status, "VmLib:").value_or(0);
    return !chosen_.emplace(process.program, code).second;
  });
  return everyone;
}

void Study::read(const Census& chosen, Deadline deadline) {
  const inspect::Devices served = inspect::served_devices();
  for (const UserProcess& process : chosen) {
    if (deadline.passed()) return;
    auto opened =
        inspect::FrozenProcess::open(process.pid, process.live_thread, process.program, served);
    if (!opened) continue;
    opened->still_runs = true;
    inspect::Generators ignored;
    inspect::read_draws(*opened, ignored);
    finders::find_generators(*opened, ignored);
  }
}

}  // namespace unclone::renew
