#include "service/brake.h"

namespace unclone::service {

bool Brake::hold(const std::string& reason, bool even_if_lifted) {
  const std::scoped_lock lock(mutex_);
  set_stopped(!reason.empty() && (even_if_lifted || lifts_.use_count() == 1));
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
  // One that is stopped already is stopped again, as a fleet's warden may have let it go on.
  if (vm_ != nullptr && (stopped || is_stopped_)) best_effort(vm_->set_stopped(stopped));
  is_stopped_ = stopped;
}

}  // namespace unclone::service
