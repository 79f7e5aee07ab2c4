#include "agent/files/workers.h"

#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <thread>

#include "agent/stale_secrets.h"
#include "inspect/served_files.h"

namespace unclone::agent {
namespace {

constexpr std::size_t kMostWorkers = 256;

/// A new command closes its copy of each of the agent's descriptors, and that waits for the file's
/// server too. So this thread gets a table of its own, with only `kept` and the standard streams.
void keep_descriptors_apart(int kept) {
  if (::close_range(kept + 1, UINT_MAX, CLOSE_RANGE_UNSHARE) == 0) ::close_range(3, kept - 1, 0);
}

}  // namespace

/// Empty work ends the thread.
struct FileWorkers::Queue {
  Work take() {
    std::unique_lock lock(mutex);
    filled.wait(lock, [&] { return !waiting.empty(); });
    Work next = std::move(waiting.front());
    waiting.pop_front();
    return next;
  }

  std::mutex mutex;
  std::condition_variable filled;
  std::deque<Work> waiting;
};

Result<void> FileWorkers::run(std::optional<std::uint64_t> transfer, Work work) {
  for (auto& [number, worker] : workers_) {
    if (!transfer || worker.transfer != transfer) continue;
    give(worker, std::move(work));
    return {};
  }
  return start(transfer, std::move(work), true);
}

Result<void> FileWorkers::look(std::function<Ending()> work) {
  return start({}, [look = std::move(work)](TransferTable& /*none*/) { return look(); }, false);
}

Result<void> FileWorkers::start(std::optional<std::uint64_t> transfer, Work work, bool apart) {
  if ((transfer && transfers_->holds(*transfer)) || inspect::served_devices().empty()) {
    work (*transfers_)();
    return {};
  }
  // Commands keep some room, as it may take one to end a stall.
  if (workers_.size() >= (apart ? kMostWorkers : 2 * kMostWorkers)) {
    return fail(Fault::conflict,
                "{} calls on the sandbox's files are under way, which is the limit", kMostWorkers);
  }
  const auto queue = std::make_shared<Queue>();
  try {
    std::thread([this, number = ++last_worker_, queue, apart] {
      serve(number, *queue, apart);
      clear_stack();  // The C library keeps it for the next thread.
    }).detach();
  } catch (const std::system_error& error) {
    return system_failure(error.code().value(), "start a thread");
  }
  give(workers_[last_worker_] = {queue, transfer}, std::move(work));
  return {};
}

void FileWorkers::give(Worker& worker, Work work) {
  ++worker.unfinished;
  worker.latest_work = Clock::now();
  const std::scoped_lock lock(worker.queue->mutex);
  worker.queue->waiting.push_back(std::move(work));
  worker.queue->filled.notify_one();
}

[[gnu::noinline]] void FileWorkers::serve(std::uint64_t number, Queue& queue, bool apart) {
  if (apart) keep_descriptors_apart(done_.interest().fd);
  TransferTable transfers;
  while (const Work work = queue.take()) {
    Ending ending = work(transfers);
    done_.put({number, std::move(ending), !transfers.empty()});
  }
}

void FileWorkers::finish() {
  for (const Done& done : done_.take_all()) {
    const auto found = workers_.find(done.worker);
    if (found == workers_.end()) continue;
    if (Worker& worker = found->second; --worker.unfinished == 0 && !done.holds_files) {
      give(worker, {});
      workers_.erase(found);
    }
    done.ending();
  }
}

void FileWorkers::settle(Milliseconds longest) {
  const auto is_awaited = [&](const auto& entry) {
    return entry.second.unfinished > 0 && time_since(entry.second.latest_work) < longest;
  };
  while (std::ranges::any_of(workers_, is_awaited)) {
    pollfd ready = interest();
    ::poll(&ready, 1, 100);
    finish();
  }
}

void FileWorkers::abandon_all() {
  abandoned_.push_back(std::exchange(transfers_, std::make_unique<TransferTable>()));
  for (auto& [number, worker] : std::exchange(workers_, {})) {
    const std::scoped_lock lock(worker.queue->mutex);
    worker.queue->waiting = {Work()};
    worker.queue->filled.notify_one();
  }
}

}  // namespace unclone::agent
