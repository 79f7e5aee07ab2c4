// The agent: the first process of every guest, and PID 1 unless the image has an init of its own.
#include <unistd.h>

#include <cstdio>

#include "agent/agent.h"
#include "agent/boot/boot.h"
#include "agent/boot/modprobe.h"
#include "agent/boot/modules.h"

namespace unclone::agent {
namespace {

Result<void> live() {
  if (::getpid() != 1) return fail(Fault::invalid, "this program runs only as a guest's init");
  TRY(mount_kernel_folders());
  TRY(load_modules());
  Port port = TRY(Port::open());
  Workload workload = TRY(Workload::create());
  WritableDisk disk(TRY(enter_root()));
  TRY(tune_kernel());
  return Agent(std::move(port), std::move(workload), std::move(disk)).serve();
}

}  // namespace
}  // namespace unclone::agent

// NOLINTNEXTLINE(bugprone-exception-escape): the kernel's panic is the report
int main(int count, char** words) {
  const std::vector<std::string_view> arguments(words, words + count);
  if (!arguments.empty() && arguments.front().ends_with("modprobe"))
    return unclone::agent::modprobe(std::span(arguments).subspan(1));
  // Once init returns the kernel panics, and the host reports the console's last lines.
  const unclone::Result<void> ended = unclone::agent::live();
  if (!ended) fmt::print(stderr, "unclone-agent: {}\n", ended.error().message);
  return 1;
}
