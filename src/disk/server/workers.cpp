#include "disk/server/workers.h"

#include <pthread.h>
#include <sys/time.h>
#include <unistd.h>

#include <csignal>

#include "disk/server/orders.h"
#include "disk/server/requests.h"

namespace unclone::disk {
namespace {

struct Workers {
  const Fd* device = nullptr;
  Overlay* disk = nullptr;
  std::atomic<int> count = 0;
  /// Those that wait for a request, or soon will. The VMM often gets the CPU as it is answered.
  std::atomic<int> free = 0;
  std::atomic<bool> is_ticking = false;
  std::atomic<bool> has_ticked = false;
};

// NOLINTNEXTLINE(*-avoid-non-const-global-variables): a signal handler can reach nothing else
Workers workers;

void set_ticking(bool ticks) {
  if (workers.is_ticking.exchange(ticks) == ticks) return;
  const timeval period{0, ticks ? 500'000 : 0};
  const itimerval timer{period, period};
  ::setitimer(ITIMER_REAL, &timer, nullptr);
}

void mask_ticks(int how) {
  sigset_t ticks{};
  ::sigaddset(&ticks, SIGALRM);
  ::pthread_sigmask(how, &ticks, nullptr);
}

bool add_worker();

/// Until a tick finds that this thread, or its buffer, can be spared.
void answer_requests() {
  Requests requests(*workers.device, *workers.disk, [] { ++workers.free; });
  for (;;) {
    if (const Result<void> taken = requests.take()) {
      set_ticking(true);
      if (--workers.free == 0) add_worker();
      requests.answer();
    } else if (const int why = taken.error().error_number; why != EINTR && why != ENOENT) {
      ::_exit(why == ENODEV || why == ECONNABORTED ? 0 : 1);
    }
    if (workers.has_ticked.exchange(false)) return;
  }
}

void* work(void* /*nothing*/) {
  mask_ticks(SIG_UNBLOCK);
  for (;;) {
    answer_requests();
    if (--workers.free > 0) break;
    ++workers.free;
    if (workers.count == 1) set_ticking(false);
  }
  --workers.count;
  return nullptr;
}

bool add_worker() {
  constexpr std::size_t kStackSize = 128 * kKiB;
  pthread_attr_t attributes{};
  ::pthread_attr_init(&attributes);
  ::pthread_attr_setstacksize(&attributes, kStackSize);
  ::pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_t thread{};
  ++workers.free;
  const bool has_started = ++workers.count <= orders::kMostWorkers &&
                           ::pthread_create(&thread, &attributes, work, nullptr) == 0;
  if (!has_started) {
    --workers.count;
    --workers.free;
  }
  ::pthread_attr_destroy(&attributes);
  return has_started;
}

}  // namespace

Result<void> start_workers(const Fd& device, Overlay& disk) {
  workers.device = &device;
  workers.disk = &disk;
  struct sigaction on_tick{};
  on_tick.sa_handler = [](int /*signal*/) { workers.has_ticked = true; };
  ::sigaction(SIGALRM, &on_tick, nullptr);
  mask_ticks(SIG_BLOCK);
  if (!add_worker()) return fail(Fault::internal, "cannot start a thread");
  return {};
}

}  // namespace unclone::disk
