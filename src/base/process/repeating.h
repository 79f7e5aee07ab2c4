// A job that is done again and again, on a thread of its own.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/deadline.h"

namespace unclone {

/// Does it now, and then after each pause, until the thread is dropped.
template <class Job>
std::jthread repeat(Milliseconds pause, Job job) {
  return std::jthread([pause, job = std::move(job)](const std::stop_token& stop) {
    std::mutex mutex;
    std::condition_variable_any stopped;
    while (!stop.stop_requested()) {
      job();
      std::unique_lock lock(mutex);
      stopped.wait_for(lock, stop, pause, [] { return false; });
    }
  });
}

}  // namespace unclone
