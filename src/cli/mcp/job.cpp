#include "cli/mcp/job.h"

#include <ranges>

#include "base/text/base64.h"
#include "base/text/units.h"

namespace unclone::cli::mcp {
namespace {

constexpr std::size_t kOutputKept = 16 * kMiB;
constexpr std::size_t kMostRunningJobs = 64;
constexpr std::size_t kEndedJobsKept = 256;
constexpr std::size_t kEndedOutputKept = 128 * kMiB;

}  // namespace

Job::Job(Client client, std::string sandbox, Json command)
    : sandbox_(std::move(sandbox)),
      follower_(std::bind_front(&Job::follow, this), std::move(client), std::move(command)) {}

void Job::follow(const std::stop_token& stop, const Client& client, Json command) {
  ApiCall exec{"POST", {"sandboxes", sandbox_, "exec"}, {}, std::move(command)};
  exec.tick = [&]() -> Result<void> {
    if (stop.stop_requested()) return fail(Fault::interrupted, "the server stops");
    return {};
  };
  const Result<void> followed = client.follow(std::move(exec), [this](const Json& line) {
    take(line);
    return Result<void>();
  });
  const std::scoped_lock lock(mutex_);
  if (state_.exit.is_null()) {
    state_.failure = followed ? Error{Fault::internal, "the output ended before the command did"}
                              : followed.error();
  }
  changed_.notify_all();
}

void Job::take(const Json& line) {
  const std::scoped_lock lock(mutex_);
  if (line.contains("data")) {
    state_.output += from_base64(line.value("data", "")).value_or("");
    if (state_.output.size() < kOutputKept + (kOutputKept / 4)) return;
    state_.dropped += state_.output.size() - kOutputKept;
    state_.output.erase(0, state_.output.size() - kOutputKept);
    return;
  }
  if (line.contains("process")) state_.process = line.at("process");
  if (line.contains("exit")) state_.exit = line.at("exit");
  changed_.notify_all();
}

Result<void> Job::wait(const Call& call, Deadline deadline) {
  const auto is_over = [&] {
    return state_.has_ended() || (deadline.passed() && !state_.process.is_null());
  };
  for (;;) {
    TRY(call.tick());
    std::unique_lock lock(mutex_);
    if (changed_.wait_for(lock, 100ms, is_over)) return {};
  }
}

void Job::kill(const Client& client) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, 1min, [&] { return state_.has_ended() || !state_.process.is_null(); });
  if (state_.has_ended() || state_.process.is_null()) return;
  const std::string process = state_.process.at("id").dump();
  lock.unlock();
  // Also after a stop signal.
  const Deadline deadline = 5s;
  best_effort(client.call({.method = "POST",
                           .path = {"sandboxes", sandbox_, "processes", process, "signal"},
                           .body = {{"signal", "KILL"}},
                           .tick = [&]() -> Result<void> {
                             if (deadline.passed()) return fail(Fault::timeout, "no answer");
                             return {};
                           }}));
}

Jobs::~Jobs() {
  for (const Entry& entry : entries_) entry.job->let_go();  // Each takes up to a second.
}

Result<Jobs::Entry> Jobs::start(const Client& client, const std::string& sandbox, Json command) {
  const std::scoped_lock lock(mutex_);
  std::size_t running = 0;
  std::size_t ended = 0;
  std::size_t bytes = 0;
  for (Entry& entry : std::views::reverse(entries_)) {
    const bool is_kept = entry.job->look([&](const Job::State& state) {
      ++(state.has_ended() ? ended : running);
      if (state.has_ended()) bytes += state.output.size();
      return !state.has_ended() || (ended <= kEndedJobsKept && bytes <= kEndedOutputKept);
    });
    if (!is_kept) entry.job.reset();
  }
  std::erase_if(entries_, [](const Entry& entry) { return !entry.job; });
  if (running >= kMostRunningJobs)
    return fail(Fault::busy, "{} jobs still run; wait for one, or remove its sandbox", running);
  entries_.push_back({++last_number_, sandbox,
                      std::make_shared<Job>(client.another(), sandbox, std::move(command))});
  return entries_.back();
}

Result<Jobs::Entry> Jobs::find(const std::string& sandbox, std::size_t number) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(entries_, number, &Entry::number);
  if (found != entries_.end() && found->sandbox == sandbox) return *found;
  return fail(Fault::not_found, "the sandbox has no job {}, or it ended too long ago", number);
}

}  // namespace unclone::cli::mcp
