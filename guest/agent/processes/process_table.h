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
  void forget_callers();
  void forget_delivered();
  void forget_if_finished(std::uint32_t id);

  /// Appends what to poll, and returns the longest that the poll may last (-1 for no limit).
  int watch(std::vector<pollfd>& fds) const;
  void take_output(std::span<const pollfd> fds);
  void advance(Port& port);

 private:
  void drop_old_processes();

  std::map<std::uint32_t, Process> processes_;
  std::uint32_t last_id_ = 0;
};

}  // namespace unclone::agent
