#include "base/process/parallel.h"

#include <mutex>
#include <thread>
#include <vector>

namespace unclone {

Result<void> in_parallel(std::size_t count, std::size_t at_a_time,
                         const std::function<Result<void>(std::size_t)>& job) {
  std::mutex mutex;
  std::size_t next = 0;
  Result<void> outcome;
  const auto work = [&] {
    for (std::unique_lock lock(mutex); outcome && next < count;) {
      const std::size_t mine = next++;
      lock.unlock();
      Result<void> result = job(mine);
      lock.lock();
      if (outcome) outcome = std::move(result);
    }
  };
  {
    std::vector<std::jthread> others;
    while (others.size() + 1 < std::min(count, at_a_time)) others.emplace_back(work);
    work();
  }
  return outcome;
}

}  // namespace unclone
