#include "sandbox/live_disk.h"

#include "delta/merge.h"
#include "vm/command.h"

namespace unclone::sandbox {

Result<void> while_paused(const vm::Guest& guest, const std::function<Result<void>()>& step) {
  const Result<void> done = guest.vm->pause().and_then(step);
  TRY(guest.vm->resume());
  // Its clock stood still too.
  guest.channel->post(wire::Claim{.wall_clock = wall_clock_now(), .thaw = false},
                      best_effort<wire::Done>);
  return done;
}

Result<LiveDisk> seal_live_disk(const config::Settings& settings, const vm::Guest& guest) {
  const Result<void> flushed = guest.channel->agent_version() < wire::kFirstToFlush
                                   ? vm::run_script(guest, "sync")
                                   : without_value(guest.call(wire::Flush{}));
  TRY(guest.disk->sync());
  delta::Stack content;
  TRY(while_paused(guest, [&]() -> Result<void> {
    content = TRY(guest.disk->seal(false));
    return {};
  }));
  // Each seal adds a delta. A stack that stays deep is only slower.
  const delta::Sharers sharers = delta::count_sharers(content, 2);
  const Result<delta::Stack> merged = delta::compact(
      content, std::bind_front(delta::Delta::on_disk, settings.work_folder()), sharers);
  if (merged && merged->deltas != content.deltas) best_effort(guest.disk->replace(*merged));
  return LiveDisk{content, flushed.has_value()};
}

}  // namespace unclone::sandbox
