#include "agent/processes/process_table.h"

#include <sys/ptrace.h>
#include <sys/wait.h>

#include <algorithm>

namespace unclone::agent {

void ProcessTable::Kept::note_end() {
  constexpr Milliseconds kLongestPause = 30s;
  if (time_since(started) > 2 * kLongestPause) next_pause = 0ms;
  due = next_pause;
  next_pause = std::clamp<Milliseconds>(2 * next_pause, 250ms, kLongestPause);
}

Result<wire::ProcessInfo> ProcessTable::start(Workload& workload, const wire::StartProcess& request,
                                              std::span<const std::string> sandbox_environment) {
  wire::ProcessInfo info = TRY(launch(workload, request, sandbox_environment));
  if (request.keeps_running) kept_.push_back({request, info.id});
  return info;
}

void ProcessTable::revive(Workload& workload, std::span<const std::string> sandbox_environment) {
  for (Kept& kept : kept_) {
    if (!kept.due || !kept.due->passed()) continue;
    if (workload.frozen()) {
      kept.due = 100ms;
      continue;
    }
    kept.due.reset();
    kept.started = Clock::now();
    const Result<wire::ProcessInfo> info = launch(workload, kept.request, sandbox_environment);
    if (info) kept.process = info->id;
    if (!info) kept.note_end();
  }
}

void ProcessTable::give_up_restartable() {
  std::erase_if(kept_, [](const Kept& kept) { return kept.request.restartable; });
}

Result<wire::ProcessInfo> ProcessTable::launch(Workload& workload,
                                               const wire::StartProcess& request,
                                               std::span<const std::string> sandbox_environment) {
  drop_old_processes();
  const auto runs = [](const auto& entry) { return !entry.second.info().exit; };
  if (std::cmp_greater_equal(std::ranges::count_if(processes_, runs), kMostRunning)) {
    return fail(Fault::conflict, "the sandbox already runs {} commands, which is the limit",
                kMostRunning);
  }
  Spawned spawned = TRY(spawn(workload, request, sandbox_environment));
  const std::uint32_t id = ++last_id_;
  return processes_.try_emplace(id, id, request, std::move(spawned)).first->second.info();
}

Result<Process*> ProcessTable::find(std::uint32_t id) {
  const auto found = processes_.find(id);
  if (found == processes_.end()) return fail(Fault::not_found, "there is no process {}", id);
  return &found->second;
}

wire::ProcessList ProcessTable::list(bool with_notes) const {
  wire::ProcessList list;
  std::size_t room = with_notes ? wire::kMaxData : 0;
  for (const auto& [id, process] : processes_) {
    wire::ProcessInfo& info = list.processes.emplace_back(process.info());
    info.written = process.written();
    if (process.note().size() <= room) info.note = process.note();
    room -= info.note.size();
  }
  return list;
}

void ProcessTable::reap() {
  int status = 0;
  for (pid_t pid = 0; (pid = ::waitpid(-1, &status, WNOHANG)) > 0;) {
    // A thread that was to be held for a capture has trapped only now. It has not ended.
    if (WIFSTOPPED(status)) {
      const long signal = status >> 16 == 0 ? WSTOPSIG(status) : 0;
      ::ptrace(PTRACE_DETACH, pid, nullptr, signal);
      continue;
    }
    for (auto& [id, process] : processes_) {
      if (process.info().pid != pid || process.info().exit) continue;
      process.note_exit(status);
      const auto kept = std::ranges::find(kept_, id, &Kept::process);
      if (kept != kept_.end()) kept->note_end();
    }
  }
}

void ProcessTable::forget_callers() {
  for (auto& [id, process] : processes_) process.forget_callers();
}

void ProcessTable::forget_delivered() {
  std::erase_if(processes_, [](const auto& entry) { return entry.second.is_delivered(); });
}

void ProcessTable::forget_if_finished(std::uint32_t id) {
  if (processes_.at(id).finished()) processes_.erase(id);
}

int ProcessTable::watch(std::vector<pollfd>& fds) const {
  int timeout = -1;
  const auto wake_at = [&](const std::optional<Deadline>& limit) {
    if (limit && (timeout < 0 || limit->poll_timeout() < timeout)) timeout = limit->poll_timeout();
  };
  for (const auto& [id, process] : processes_) {
    process.watch(fds);
    wake_at(process.time_limit());
  }
  for (const Kept& kept : kept_) wake_at(kept.due);
  return timeout;
}

void ProcessTable::take_output(std::span<const pollfd> fds) {
  for (auto& [id, process] : processes_) {
    process.take_output(fds.first<Process::kStreams>());
    fds = fds.subspan(Process::kStreams);
  }
}

void ProcessTable::advance(Port& port) {
  for (auto& [id, process] : processes_) process.advance(port);
}

void ProcessTable::drop_old_processes() {
  const auto finished = [](const auto& entry) { return entry.second.finished(); };
  auto surplus = std::ranges::count_if(processes_, finished) - std::ptrdiff_t{kEndedKept};
  std::erase_if(processes_, [&](const auto& entry) { return finished(entry) && surplus-- > 0; });
}

}  // namespace unclone::agent
