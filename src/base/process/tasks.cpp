#include "base/process/tasks.h"

#include <system_error>
#include <thread>
#include <utility>

namespace unclone {

bool Tasks::start(std::function<void()> job) {
  {
    const std::scoped_lock lock(mutex_);
    if (running_ >= most_) return false;
    ++running_;
  }
  try {
    std::thread([this, job = std::move(job)]() mutable {
      std::exchange(job, nullptr)();
      note_end();
    }).detach();
  } catch (const std::system_error&) {
    note_end();
    return false;
  }
  return true;
}

void Tasks::close() {
  const std::scoped_lock lock(mutex_);
  most_ = 0;
}

void Tasks::wait(Deadline deadline) {
  std::unique_lock lock(mutex_);
  ended_.wait_until(lock, deadline.end(), [this] { return running_ == 0; });
}

void Tasks::note_end() {
  const std::scoped_lock lock(mutex_);
  --running_;
  ended_.notify_all();
}

}  // namespace unclone
