#include "service/background/disk_trim.h"

#include "sandbox/freed_blocks.h"

namespace unclone::service {
namespace {

/// It grows when the last sibling or snapshot that shared a delta has gone.
std::uint64_t sealed_alone(const disk::Usage& usage) {
  return usage.used - usage.shared - usage.unsealed;
}

/// One that is held cannot answer.
bool has_news(Instance& instance, const disk::Usage& usage) {
  return usage.writes != instance.trim.writes && instance.brake.reason().empty();
}

Result<void> ask_guest(Instance& instance, const disk::Usage& usage) {
  constexpr Milliseconds kLongestRest = 5min;
  const Milliseconds patience = 10s + (100ms * static_cast<int>(usage.used / kGiB));
  const Clock::time_point start = Clock::now();
  const Result<void> discarded = sandbox::discard_freed_blocks(instance.guest(), false, patience);
  // A guest that is slow to answer, by design or by its size, is asked less often.
  const Milliseconds rest = 20 * time_since(start);
  instance.trim.next = Deadline(std::clamp(rest, TrimSchedule::kShortestRest, kLongestRest));
  if (discarded) instance.trim.writes = usage.writes;
  return discarded;
}

}  // namespace

bool DiskTrim::is_due(Instance& instance) {
  if (!instance.trim.next.load().passed()) return false;
  instance.trim.next = Deadline(TrimSchedule::kShortestRest);
  const disk::Usage usage = instance.disk_usage();
  return usage.used >= sandbox::kLeastWorthAsking &&
         (has_news(instance, usage) || sealed_alone(usage) != instance.trim.sealed_alone);
}

Result<void> DiskTrim::run(const SandboxId& id) const {
  Result<LockedSandbox> locked = sandbox_locks.lock(id, {State::running});
  if (!locked) return {};  // It has ended meanwhile, or will be due again.
  const disk::Usage usage = locked->instance->disk_usage();
  if (has_news(*locked->instance, usage)) TRY(ask_guest(*locked->instance, usage));
  return rewrite_one(*std::move(locked));
}

Result<void> DiskTrim::rewrite_one(LockedSandbox locked) const {
  const std::shared_ptr<Instance> instance = locked.instance;
  const std::uint64_t alone = sealed_alone(instance->disk_usage());
  auto rewrite = TRY(sandbox::DeltaRewrite::plan(*instance->guest().disk));
  // Otherwise it stays due, as there may be another.
  instance->trim.sealed_alone = rewrite ? UINT64_MAX : alone;
  if (!rewrite) return {};
  locked.guard.reset();

  // A small copy is what may end a shortage.
  const DiskSpace::Claim claim = rewrite->bytes() < sandbox::kLeastWorthAsking
                                     ? nullptr
                                     : TRY(disk_space.admit(rewrite->bytes()));
  TRY(rewrite->copy(settings.work_folder()));
  const Result<LockedSandbox> again = sandbox_locks.lock(locked.record.id, {State::running});
  if (!again || again->instance != instance) return {};
  return rewrite->apply(*instance->guest().disk);
}

}  // namespace unclone::service
