#include "sandbox/live_disk.h"

#include "delta/merge.h"
#include "vm/command.h"

namespace unclone::sandbox {

Result<LiveDisk> seal_live_disk(const config::Settings& settings, const vm::Guest& guest) {
  const Result<void> flushed = guest.channel->agent_version() < wire::kFirstToFlush
                                   ? vm::run_script(guest, "sync")
                                   : without_value(guest.call(wire::Flush{}));
  TRY(guest.disk->sync());
  Result<delta::Stack> sealed = guest.vm->pause().and_then([&] { return guest.disk->seal(false); });
  TRY(guest.vm->resume());
  // Its clock stood still too.
  guest.channel->post(wire::Claim{.wall_clock = wall_clock_now(), .thaw = false},
                      best_effort<wire::Done>);
  const delta::Stack content = TRY(std::move(sealed));
  // Each seal adds a delta. A stack that stays deep is only slower.
  const Result<delta::Stack> merged =
      delta::compact(content, std::bind_front(delta::Delta::on_disk, settings.work_folder()));
  if (merged && merged->deltas != content.deltas) best_effort(guest.disk->replace(*merged));
  return LiveDisk{content, flushed.has_value()};
}

}  // namespace unclone::sandbox
