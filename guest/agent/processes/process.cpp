#include "agent/processes/process.h"

#include <sys/ttydefaults.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

namespace unclone::agent {
namespace {

/// Short enough that the list of all processes fits one frame.
std::vector<std::string> abridged(const std::vector<std::string>& arguments) {
  constexpr std::size_t kMostShown = 32;
  std::size_t room = 512;
  std::vector<std::string> kept;
  for (const std::string& argument : arguments) {
    if (room == 0 || kept.size() == kMostShown) break;
    kept.push_back(argument.substr(0, room));
    room -= std::min(room, argument.size() + 1);
  }
  return kept;
}

}  // namespace

Process::Process(std::uint32_t id, const wire::StartProcess& request, Spawned spawned)
    : info_{id,
            spawned.pid,
            abridged(request.arguments),
            std::move(spawned.user),
            std::nullopt,
            request.terminal.has_value()},
      note_(request.note),
      input_(std::move(spawned.in)),
      out_(std::move(spawned.out)),
      err_(std::move(spawned.err)) {
  if (request.timeout_ms != 0) time_limit_ = Milliseconds(request.timeout_ms);
  if (request.reader != 0) readers_[request.reader] = {};
}

bool Process::is_delivered() const {
  return was_read_to_end_ && !out_.source() && !err_.source() &&
         std::ranges::all_of(readers_, [](const auto& entry) { return entry.second.has_had_all; });
}

void Process::read(std::uint32_t call, const wire::ReadOutput& request) {
  Reader& reader = readers_[request.reader];
  reader.cursor = request.from;
  reader.calls.push_back(call);
}

void Process::write(std::uint32_t call, wire::WriteInput request) {
  // A terminal has no end of file but the key for it, which first finishes a line that was begun.
  if (!request.data.empty()) in_mid_line_ = !request.data.ends_with('\n');
  if (request.close && info_.on_terminal && input_) request.data.append(in_mid_line_ ? 2 : 1, CEOF);
  writes_.push_back({call, std::move(request)});
}

void Process::detach(std::uint64_t reader, Port& port) {
  const auto found = readers_.find(reader);
  if (found == readers_.end()) return;
  for (const std::uint32_t call : found->second.calls) {
    port.reply<wire::Output>(call, fail(Fault::interrupted, "the reader was detached"));
  }
  readers_.erase(found);
}

void Process::forget_callers() {
  readers_.clear();
  writes_.clear();
}

Result<void> Process::signal(int number) const {
  if (info_.exit) return fail(Fault::conflict, "process {} has ended", info_.id);
  // A process so new that it has no group yet can only be named itself.
  if (::kill(-info_.pid, number) == 0 || ::kill(info_.pid, number) == 0) return {};
  return fail_errno("signal process {}", info_.id);
}

void Process::note_exit(int wait_status) {
  const int killer = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
  info_.exit =
      wire::Exit{killer != 0 ? 128 + killer : WEXITSTATUS(wait_status), killer, timed_out_};
  if (info_.exit->status == 128 + SIGKILL && !timed_out_) {
    info_.exit->out_of_memory =
        memory_kills_.include(killer != 0 ? std::optional(info_.pid) : std::nullopt);
  }
  memory_kills_.close();
  time_limit_.reset();
  wipe(note_);
  note_.clear();
  input_ = Fd();
  out_.note_exit();
  err_.note_exit();
}

std::optional<std::uint64_t> Process::slowest(std::uint64_t wire::Cursor::* stream) const {
  std::optional<std::uint64_t> position;
  for (const auto& [id, reader] : readers_) {
    position = std::min(position.value_or(UINT64_MAX), reader.cursor.*stream);
  }
  return position;
}

void Process::watch(std::vector<pollfd>& fds) const {
  fds.push_back({out_.has_room(slowest(&wire::Cursor::out)) ? out_.source().get() : -1, POLLIN, 0});
  fds.push_back({err_.has_room(slowest(&wire::Cursor::err)) ? err_.source().get() : -1, POLLIN, 0});
  fds.push_back({writes_.empty() ? -1 : input_.get(), POLLOUT, 0});
}

void Process::take_output(std::span<const pollfd, kStreams> fds) {
  if (fds[0].revents != 0) out_.fill(slowest(&wire::Cursor::out));
  if (fds[1].revents != 0) err_.fill(slowest(&wire::Cursor::err));
}

void Process::advance(Port& port) {
  if (time_limit_ && time_limit_->passed()) {
    time_limit_.reset();
    timed_out_ = true;
    best_effort(signal(SIGKILL));
  }
  feed_input(port);
  for (auto& [id, reader] : readers_) {
    if (reader.calls.empty()) continue;
    const Result<wire::Output> output = output_from(reader.cursor);
    if (output->out.empty() && output->err.empty() && !output->exit) continue;
    for (const std::uint32_t call : std::exchange(reader.calls, {})) port.reply(call, output);
    reader.has_had_all = output->exit.has_value();
    was_read_to_end_ |= reader.has_had_all;
  }
}

wire::Output Process::output_from(wire::Cursor cursor) const {
  wire::Output output;
  output.out = out_.read(cursor.out, wire::kMaxData);
  output.err = err_.read(cursor.err, wire::kMaxData);
  output.next = cursor;
  if (out_.complete_at(cursor.out) && err_.complete_at(cursor.err)) output.exit = info_.exit;
  return output;
}

void Process::feed_input(Port& port) {
  for (; !writes_.empty(); writes_.pop_front()) {
    auto& [call, request] = writes_.front();
    while (input_ && !request.data.empty()) {
      const ssize_t taken = ::write(input_.get(), request.data.data(), request.data.size());
      if (taken < 0 && errno == EAGAIN) return;
      if (taken < 0) input_ = Fd();
      if (taken > 0) request.data.erase(0, taken);
    }
    if (request.close) input_ = Fd();
    Result<wire::Done> outcome;
    if (!request.data.empty()) outcome = fail(Fault::conflict, "the process's input is closed");
    port.reply(call, outcome);
  }
}

}  // namespace unclone::agent
