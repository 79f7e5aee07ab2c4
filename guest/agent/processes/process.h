// One command that the agent started, and the calls that are waiting on it.
#pragma once

#include <poll.h>

#include <deque>
#include <map>
#include <vector>

#include "agent/port.h"
#include "agent/processes/backlog.h"
#include "agent/processes/memory_kills.h"
#include "agent/processes/spawn.h"

namespace unclone::agent {

class Process {
 public:
  Process(std::uint32_t id, const wire::StartProcess& request, Spawned spawned);

  const wire::ProcessInfo& info() const { return info_; }
  const std::string& note() const { return note_; }
  wire::Cursor written() const { return {out_.end(), err_.end()}; }
  /// It has ended and nobody reads it. Nor does a child of it still write: that one would die of
  /// SIGPIPE if the process were dropped.
  bool finished() const {
    return info_.exit && readers_.empty() && !out_.source() && !err_.source();
  }
  /// It has ended, somebody has had all of its output, and nobody is still reading.
  bool is_delivered() const;

  /// When `advance` must be called even if nothing happens.
  std::optional<Deadline> time_limit() const { return time_limit_; }

  /// These two are answered by a later `advance`.
  void read(std::uint32_t call, const wire::ReadOutput& request);
  void write(std::uint32_t call, wire::WriteInput request);
  void detach(std::uint64_t reader, Port& port);
  void forget_callers();

  Result<void> signal(int number) const;
  Result<void> resize(wire::Terminal size) const { return resize_terminal(out_.source(), size); }
  void note_exit(int wait_status);

  /// Appends the kStreams entries to poll, and later acts on what poll said of them.
  static constexpr std::size_t kStreams = 3;
  void watch(std::vector<pollfd>& fds) const;
  void take_output(std::span<const pollfd, kStreams> fds);
  /// Does all that needs no waiting, and answers the calls that are then complete.
  void advance(Port& port);

 private:
  struct Reader {
    wire::Cursor cursor;
    std::vector<std::uint32_t> calls;
    bool has_had_all = false;
  };
  struct Write {
    std::uint32_t call;
    wire::WriteInput request;
  };

  std::optional<std::uint64_t> slowest(std::uint64_t wire::Cursor::* stream) const;
  wire::Output output_from(wire::Cursor cursor) const;
  void feed_input(Port& port);

  wire::ProcessInfo info_;
  std::string note_;
  Fd input_;
  Backlog out_;
  Backlog err_;
  MemoryKills memory_kills_;
  std::optional<Deadline> time_limit_;
  bool in_mid_line_ = false;
  bool timed_out_ = false;
  bool was_read_to_end_ = false;
  std::map<std::uint64_t, Reader> readers_;
  std::deque<Write> writes_;
};

}  // namespace unclone::agent
