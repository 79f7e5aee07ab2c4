// The next PID. Programs build names and seeds from it, and siblings would count in step.
#include "base/io/file.h"
#include "base/text/text.h"
#include "renew/open_file.h"
#include "renew/step.h"

namespace unclone::renew {
namespace {

Result<Action> prepare_next_pid(const Census& /*census*/) {
  constexpr std::uint32_t kReservedPids = 300;
  const std::string limit_text = TRY(read_file("/proc/sys/kernel/pid_max"));
  const std::uint32_t limit = parse_number<std::uint32_t>(trim(limit_text)).value_or(0);
  if (limit <= kReservedPids) return fail(Fault::guest, "pid_max is '{}'", trim(limit_text));
  const OpenFile last_pid = TRY(OpenFile::open("/proc/sys/kernel/ns_last_pid"));
  return [=](const Renewal& renewal) {
    const std::uint32_t pid = renewal.identity->pid_choice % (limit - kReservedPids);
    return last_pid.replace(std::to_string(kReservedPids + pid));
  };
}

}  // namespace

const Step kNextPid{"next_pid", carries<&Renewal::identity>, prepare_next_pid};

}  // namespace unclone::renew
