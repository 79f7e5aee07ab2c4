#include "service/state/brake.h"

#include "base/text/units.h"

namespace unclone::service {

bool Brake::hold(const std::string& reason, std::uint64_t memory) {
  constexpr std::uint64_t kSlackWhileLifted = 256 * kMiB;
  const std::scoped_lock lock(mutex_);
  const bool is_lifted = lifts_.use_count() > 1;
  if (!is_lifted || reason.empty()) memory_before_lift_ = memory;
  set_stopped(!reason.empty() && (!is_lifted || memory > memory_before_lift_ + kSlackWhileLifted));
  return std::exchange(reason_, reason) != reason;
}

std::string Brake::reason() {
  const std::scoped_lock lock(mutex_);
  return reason_;
}

std::shared_ptr<void> Brake::lift() {
  const std::scoped_lock lock(mutex_);
  set_stopped(false);
  return lifts_;
}

bool Brake::waits_for_disk() {
  const std::scoped_lock lock(mutex_);
  return vm_ != nullptr && vm_->waits_for_disk();
}

void Brake::detach() {
  const std::scoped_lock lock(mutex_);
  vm_ = nullptr;
}

void Brake::set_stopped(bool stopped) {
  // One that is stopped already is stopped again, as a fleet's watchdog may have let it go on.
  if (vm_ != nullptr && (stopped || is_stopped_)) best_effort(vm_->set_stopped(stopped));
  is_stopped_ = stopped;
}

}  // namespace unclone::service
