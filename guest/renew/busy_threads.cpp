#include "renew/busy_threads.h"

#include <algorithm>
#include <map>

#include "inspect/threads.h"

namespace unclone::renew {
namespace {

using inspect::Busy;

/// One thread that is to run on, or all those of a process.
struct Runner {
  std::vector<pid_t> threads;
  std::vector<Busy> work;
  std::chrono::nanoseconds time_run{};
};

std::chrono::nanoseconds time_run_by_all(const std::vector<pid_t>& threads) {
  std::chrono::nanoseconds sum{};
  for (const pid_t thread : threads) sum += inspect::time_run_by(thread);
  return sum;
}

class Settling {
 public:
  /// False if no thread needs to run on.
  bool choose_runners(const Census& census, bool has_servers) {
    for (const UserProcess& process : census) add_runners(process);
    if (runners_.empty()) return false;
    if (has_servers) find_servers(census);
    std::set<pid_t> running;
    for (const Runner& runner : runners_)
      running.insert(runner.threads.begin(), runner.threads.end());
    for (const UserProcess& process : census) {
      for (const pid_t thread : inspect::threads_of(process.pid)) {
        if (running.contains(thread) || held_.contains(thread)) continue;
        // One that computes would take the processor from the runners.
        const std::optional<inspect::Standstill> standstill = inspect::standstill_of(thread);
        if (ever_busy_.contains(process.pid) || (standstill && standstill->call == -1))
          hold(thread);
      }
    }
    for (const pid_t thread : running) {
      held_.erase(thread);
      waited_for_.erase(thread);
    }
    for (Runner& runner : runners_) runner.time_run = time_run_by_all(runner.threads);
    return true;
  }

  /// Holds those that have come to rest. False if all have.
  bool check_runners() {
    std::erase_if(runners_, [&](Runner& runner) { return has_finished(runner); });
    return !runners_.empty();
  }

 private:
  void find_servers(const Census& census) {
    for (const UserProcess& process : census) {
      if (!inspect::serves_files(process.live_thread)) continue;
      for (const pid_t thread : inspect::threads_of(process.pid)) servers_.insert(thread);
    }
  }

  /// The clients of a server that is held could never be frozen.
  void hold(pid_t thread) {
    if (!servers_.contains(thread)) held_.try_emplace(thread, thread);
  }

  void add_runners(const UserProcess& process) {
    std::map<pid_t, std::vector<Busy>> work;
    for (const Busy& busy : process.busy) work[busy.thread].push_back(busy);
    std::erase_if(work, [&](const auto& entry) {
      const pid_t thread = entry.first != 0 ? entry.first : process.live_thread;
      return stopped_.contains(thread) || std::ranges::all_of(entry.second, [&](const Busy& busy) {
               return waited_for_.contains(busy.thread) &&
                      waited_for_[busy.thread].contains(busy.generator);
             });
    });
    if (work.empty()) return;
    ever_busy_.insert(process.pid);
    if (work.contains(0)) return runners_.push_back({inspect::threads_of(process.pid), work[0]});
    for (auto& [thread, own] : work) runners_.push_back({{thread}, std::move(own)});
  }

  bool has_finished(Runner& runner) {
    const std::chrono::nanoseconds time_run = time_run_by_all(runner.threads);
    if (std::exchange(runner.time_run, time_run) == time_run) {
      // It has ended, or has not had its turn yet, or never will.
      if (time_run == 0ns) return true;
      if (!std::ranges::all_of(runner.threads, inspect::is_stopped)) return false;
      stopped_.insert(runner.threads.begin(), runner.threads.end());
      return true;
    }
    const auto is_over = [](const Busy& busy) { return !busy.is_over || busy.is_over(); };
    if (!std::ranges::all_of(runner.work, is_over)) return false;
    for (const pid_t thread : runner.threads) hold(thread);
    for (const Busy& busy : runner.work) {
      if (busy.thread != 0 && busy.generator != 0) waited_for_[busy.thread].insert(busy.generator);
    }
    return true;
  }

  std::vector<Runner> runners_;
  std::set<pid_t> ever_busy_;
  std::set<pid_t> stopped_;
  std::set<pid_t> servers_;
  std::map<pid_t, inspect::HeldThread> held_;
  /// For each thread that is held, the generators whose work was over by then.
  std::map<pid_t, std::set<std::uint64_t>> waited_for_;
};

}  // namespace

Result<void> look_when_at_rest(Census& census, const RunOn& run_on, const Recount& recount,
                               Deadline patience) {
  constexpr int kMostLooks = 40;
  Settling settling;
  for (int looks = 1;; ++looks) {
    const inspect::Devices served = inspect::served_devices();
    for (UserProcess& process : census) look_inside(process, served);
    if (looks == kMostLooks || patience.passed() ||
        !settling.choose_runners(census, !served.empty()))
      return {};
    do {
      TRY(run_on());
    } while (settling.check_runners() && !patience.passed());
    census = TRY(recount());
  }
}

}  // namespace unclone::renew
