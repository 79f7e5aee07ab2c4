#include "agent/agent.h"

#include <fcntl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "agent/files/files.h"
#include "agent/files/folders.h"
#include "agent/flush.h"
#include "agent/scrub.h"
#include "agent/stale_secrets.h"
#include "agent/volumes/switchboard.h"
#include "base/process/environment.h"
#include "inspect/wipe_on_fork.h"
#include "renew/busy_threads.h"
#include "renew/snakeoil.h"
#include "renew/wall_clock.h"

namespace unclone::agent {
namespace {

constexpr const char* kBeforeCapture = "/etc/unclone/before-capture.d";
constexpr const char* kAfterRestore = "/etc/unclone/after-restore.d";

}  // namespace

Result<void> Agent::serve() {
  sigset_t children{};
  ::sigaddset(&children, SIGCHLD);
  ::pthread_sigmask(SIG_BLOCK, &children, nullptr);
  const Fd child_events(::signalfd(-1, &children, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!child_events) return fail_errno("watch for ended children");
  for (;;) turn(child_events);
}

void Agent::turn(const Fd& child_events) {
  std::vector<pollfd> fds = {port_.interest(),
                             {silent_ ? -1 : child_events.get(), POLLIN, 0},
                             port_.arrivals(),
                             silent_ ? pollfd{-1, 0, 0} : files_.interest()};
  int timeout = silent_ ? -1 : processes_.watch(fds);
  if (!silent_) watches_.watch(fds);
  const std::size_t first_connection = fds.size();
  if (!silent_) connections_.watch(fds);
  if (port_.needs_retry() && (timeout < 0 || timeout > Port::kRetryMs)) timeout = Port::kRetryMs;
  ::poll(fds.data(), fds.size(), timeout);

  if (!silent_) processes_.take_output(std::span(fds).subspan(4));
  if (!silent_) connections_.note_events(std::span(fds).subspan(first_connection));
  if (signalfd_siginfo event{};
      fds[1].revents != 0 && ::read(child_events.get(), &event, sizeof event) > 0) {
    processes_.reap();
  }
  if (fds[3].revents != 0) files_.finish();
  if (fds[0].revents != 0 || port_.needs_retry()) port_.receive();
  if (fds[2].revents != 0) port_.accept();
  while (std::optional<wire::Frame> frame = port_.next_call()) dispatch(*frame);
  if (!silent_) {
    processes_.revive(workload_, environment_);
    processes_.advance(port_);
    watches_.advance(files_, port_);
    connections_.advance(port_);
  }
  port_.flush();
  if (!silent_ && !workload_.frozen()) files_.drop_abandoned();
}

void Agent::dispatch(wire::Frame& frame) {
  using namespace wire;  // NOLINT(*-using-namespace)
  silent_ = false;
  if (frame.kind == Kind::attach_volumes) {
    reply_if_failed(frame.call, start_switchboard(port_, frame));
    return;
  }
  if (!dispatch_among<Hello, Prepare, Quiesce, Renewal, PlaceCertificate, RunHooks, Claim, Scrub,
                      StartProcess, ReadOutput, WriteInput, ListProcesses, Detach, WriteFile,
                      ReadFile, MakeFolder, MakeLink, Signal, Resize, StatFile, ListFolder,
                      MoveFile, RemoveFile, StartWatch, ReadWatch, StopWatch, PlaceSecrets,
                      FindHolders, ApplyImage, Connect, Receive, Send, Disconnect, EndTransfer,
                      GrowDisk, ListFreeBlocks, MountContainerStorage, Flush>(frame)) {
    port_.reply<Done>(frame.call, fail(Fault::invalid, "this sandbox's agent is too old for that"));
  }
}

template <class... Requests>
bool Agent::dispatch_among(const wire::Frame& frame) {
  const auto take_as = [&]<class Request>(const Result<Request>& request) {
    if (request) {
      take(frame.call, *request);
    } else {
      port_.reply(frame.call, request);
    }
    return true;
  };
  return ((frame.kind == Requests::kKind && take_as(wire::decode<Requests>(frame.payload))) || ...);
}

template <class Request>
void Agent::take(Call call, const Request& request) {
  if constexpr (requires { perform(request); } || requires { TransferTable().answer(request); }) {
    reply_if_failed(call, start_file_call(call, request));
  } else if constexpr (requires { disk_.answer(request); }) {
    port_.reply(call, disk_.answer(request));
  } else if constexpr (requires { connections_.take(call, request); }) {
    reply_if_failed(call, connections_.take(call, request));
  } else {
    port_.reply(call, answer(request));
  }
}

template <class Request>
Result<void> Agent::start_file_call(Call call, const Request& request) {
  return files_.run(transfer_of(request), [this, call, request](TransferTable& transfers) {
    wire::Frame reply;
    if constexpr (requires { perform(request); }) {
      reply = Port::frame_for(call, perform(request));
    } else {
      reply = Port::frame_for(call, transfers.answer(request));
    }
    return [this, frame = std::move(reply)]() mutable { port_.send(std::move(frame)); };
  });
}

void Agent::reply_if_failed(Call call, const Result<void>& taken) {
  if (!taken) port_.reply<wire::Done>(call, Failure(taken.error()));
}

void Agent::take(Call call, const wire::StartProcess& request) {
  const auto start = [this](const wire::StartProcess& placed) {
    best_effort(storage_.mount_for_new_users());
    return processes_.start(workload_, placed, environment_);
  };
  reply_if_failed(call, files_.look([this, call, request, start] {
    return [this, call, start, placed = with_directory(request)] {
      port_.reply(call, placed.and_then(start));
    };
  }));
}

void Agent::take(Call call, const wire::StartWatch& request) {
  reply_if_failed(call, files_.look([this, call, request] {
    const auto share = [](Watch watch) { return std::make_shared<Watch>(std::move(watch)); };
    return [this, call, watch = Watch::start(request).map(share)] {
      port_.reply(call, watch.and_then([&](const auto& started) { return watches_.add(started); }));
    };
  }));
}

void Agent::take(Call call, const wire::ReadOutput& request) {
  reply_if_failed(call, processes_.find(request.process).map([&](Process* found) {
    found->read(call, request);
  }));
}

void Agent::take(Call call, const wire::WriteInput& request) {
  reply_if_failed(call, processes_.find(request.process).map([&](Process* found) {
    found->write(call, request);
  }));
}

void Agent::take(Call call, const wire::ReadWatch& request) {
  watches_.read(call, request.watch, port_);
}

Result<wire::Welcome> Agent::answer(const wire::Hello& request) {
  processes_.forget_callers();
  files_.abandon_all();
  watches_ = {};
  connections_ = {};  // In a clone they are its parent's, and the workload is still frozen.
  port_.start_over(request.nonce);
  return wire::Welcome{wire::kProtocolVersion};
}

Result<wire::Done> Agent::answer(const wire::Prepare& request) {
  // In a bake, so that no clone has to.
  inspect::can_list_wipe_on_fork();
  const renew::Census unknown = study_.choose(TRY(renew::take_census()));
  if (!unknown.empty()) share_processor([&] { renew::Study::read(unknown, 5s); });
  if (request.flush) flush_ahead();
  return {};
}

Result<wire::Quiesced> Agent::answer(const wire::Quiesce& request) {
  wire::Quiesced quiesced;
  renew::Census census;
  files_.settle(Milliseconds(request.timeout_ms));
  if (request.freeze) {
    hook_timeout_ = Milliseconds(request.timeout_ms);
    after_restore_ = Hooks::find(kAfterRestore);
    TRY(Hooks::find(kBeforeCapture).run(workload_, processes_, environment_, hook_timeout_));
    if (request.flush) flush_ahead();
    census = TRY(freeze_at_rest(Milliseconds(request.timeout_ms)));
    TRY(secrets_.wipe());
    quiesced = TRY(inspect_workload(census));
  } else {
    census = TRY(renew::take_census());
  }
  plan_ = renew::Plan::prepare(census);
  quiesced.flushed = request.flush && flush_disk().has_value();
  if (request.thorough) {
    processes_.forget_delivered();
    port_.forget_past();
    clear_stale_copies();
  }
  plan_fits_ = true;
  silent_ = true;
  return quiesced;
}

Result<renew::Census> Agent::freeze_at_rest(Milliseconds timeout) {
  // One that was frozen before this call may not have been renewed yet, and must not run.
  const Deadline patience = workload_.frozen() ? 0ms : timeout;
  renew::Census census = TRY(workload_.freeze(timeout));
  // On a slow machine, waking the threads takes all of a short turn.
  int turns = 0;
  const auto run_on = [&] {
    return workload_.run_for(1ms * std::min(1 + (turns++ / 8), 4), timeout);
  };
  TRY(renew::look_when_at_rest(
      census, run_on, [&] { return workload_.freeze(timeout); }, patience));
  return census;
}

Result<wire::Quiesced> Agent::inspect_workload(const renew::Census& census) const {
  const std::set<pid_t> restartable = TRY(workload_.restartable());
  wire::Quiesced quiesced;
  for (const renew::UserProcess& process : census) {
    if (process.uncovered && !restartable.contains(process.pid))
      quiesced.uncovered.push_back(*process.uncovered);
  }
  std::ranges::partition(quiesced.uncovered, &wire::Uncovered::is_cryptographic);
  quiesced.uncovered.resize(std::min(quiesced.uncovered.size(), wire::kMostUncovered));
  return quiesced;
}

Result<wire::Renewed> Agent::answer(const wire::Renewal& request) {
  if (!std::exchange(plan_fits_, false)) plan_ = renew::Plan::prepare(TRY(renew::take_census()));
  wire::Renewed renewed = TRY(plan_.run(request));
  if (!request.programs) return renewed;

  const Milliseconds timeout(request.programs->timeout_ms);
  if (request.programs->end_restartable) processes_.give_up_restartable();
  if (request.programs->end_restartable && TRY(workload_.end_restartable(timeout))) {
    renewed.steps.emplace_back("restartable_processes");
  }
  renewed.has_hooks = !after_restore_.empty();
  return renewed;
}

Result<wire::Done> Agent::answer(const wire::PlaceCertificate& request) {
  TRY(renew::replace_snakeoil(request));
  return {};
}

Result<wire::Done> Agent::answer(const wire::RunHooks& request) {
  TRY(run_after_restore(request.restore, Milliseconds(request.timeout_ms)));
  return {};
}

Result<void> Agent::run_after_restore(std::string_view restore, Milliseconds timeout) {
  if (after_restore_.empty()) return {};
  const std::array kind = {fmt::format("UNCLONE_RESTORE={}", restore)};
  return std::exchange(after_restore_, {})
      .run(workload_, processes_, overlay(environment_, kind), timeout);
}

Result<wire::Done> Agent::answer(const wire::Claim& request) {
  if (request.wall_clock) TRY(renew::set_wall_clock(*request.wall_clock));
  environment_ = overlay(std::move(environment_), request.environment);
  plan_fits_ = false;
  if (!request.thaw) return {};
  secrets_.remove_wiped();
  // No renewal came, so there is nothing that a failure here could leave shared.
  best_effort(run_after_restore("none", hook_timeout_));
  if (workload_.frozen()) TRY(workload_.thaw());
  return {};
}

Result<wire::Done> Agent::answer(const wire::PlaceSecrets& request) {
  TRY(secrets_.place(request.secrets));
  return {};
}

Result<wire::Holders> Agent::answer(const wire::FindHolders& request) {
  return holders_.answer(request,
                         request.in_detail ? TRY(workload_.restartable()) : std::set<pid_t>());
}

Result<wire::Done> Agent::answer(const wire::ApplyImage& request) {
  TRY(apply_image(request, workload_, environment_));
  return {};
}

Result<wire::Done> Agent::answer(const wire::MountContainerStorage& /*request*/) {
  TRY(storage_.mount());
  return {};
}

Result<wire::Done> Agent::answer(const wire::Flush& /*request*/) {
  TRY(flush_disk());
  return {};
}

Result<wire::Done> Agent::answer(const wire::Scrub& /*request*/) {
  TRY(workload_.kill_all(30s));
  plan_ = {};  // An open file keeps its blocks on the disk, even once it is removed.
  TRY(scrub_disk());
  return {};
}

Result<wire::ProcessList> Agent::answer(const wire::ListProcesses& request) {
  return processes_.list(request.with_notes);
}

Result<wire::Done> Agent::answer(const wire::Detach& request) {
  TRY(processes_.find(request.process))->detach(request.reader, port_);
  if (request.forget) processes_.forget_if_finished(request.process);
  return {};
}

Result<wire::Done> Agent::answer(const wire::Signal& request) {
  TRY(TRY(processes_.find(request.process))->signal(request.number));
  return {};
}

Result<wire::Done> Agent::answer(const wire::Resize& request) {
  TRY(TRY(processes_.find(request.process))->resize(request.size));
  return {};
}

Result<wire::Done> Agent::answer(const wire::StopWatch& request) {
  watches_.stop(request.watch, port_);
  return {};
}

Result<wire::Done> Agent::answer(const wire::Disconnect& request) {
  connections_.disconnect(request, port_);
  return {};
}

}  // namespace unclone::agent
