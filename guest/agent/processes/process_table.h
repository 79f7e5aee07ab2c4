// The commands that run, and the latest that have ended.
#pragma once

#include <map>

#include "agent/processes/process.h"

namespace unclone::agent {

class ProcessTable {
 public:
  static constexpr std::size_t kMostRunning = 1024;
  static constexpr std::size_t kEndedKept = 32;

  Result<wire::ProcessInfo> start(Workload& workload, const wire::StartProcess& request,
                                  std::span<const std::string> sandbox_environment);
  Result<Process*> find(std::uint32_t id);
  wire::ProcessList list(bool with_notes) const;

  /// Collects every child that has ended, orphans included.
  void reap();
  /// Starts again those that are to keep running, once they are due. Not in a frozen workload.
  void revive(Workload& workload, std::span<const std::string> sandbox_environment);
  /// For when a clone has ended its restartable processes, which the host starts anew.
  void give_up_restartable();
  void forget_callers();
  void forget_delivered();
  void forget_if_finished(std::uint32_t id);

  /// Appends what to poll, and returns the longest that the poll may last (-1 for no limit).
  int watch(std::vector<pollfd>& fds) const;
  void take_output(std::span<const pollfd> fds);
  void advance(Port& port);

 private:
  /// A command that is started again whenever it ends.
  struct Kept {
    /// Sets when it is due. One that keeps ending soon after its start waits longer each time.
    void note_end();

    wire::StartProcess request;
    std::uint32_t process = 0;
    Clock::time_point started = Clock::now();
    Milliseconds next_pause = 0ms;
    /// Empty while it runs.
    std::optional<Deadline> due;
  };

  Result<wire::ProcessInfo> launch(Workload& workload, const wire::StartProcess& request,
                                   std::span<const std::string> sandbox_environment);
  void drop_old_processes();

  std::map<std::uint32_t, Process> processes_;
  std::vector<Kept> kept_;
  std::uint32_t last_id_ = 0;
};

}  // namespace unclone::agent
