// The calls that run commands in a guest.
//
// Output is pulled by position, never pushed. So a slow reader slows only its own process, and a
// capture between two reads can neither lose nor repeat a byte.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "wire/lifecycle.h"

namespace unclone::wire {

/// The most data that one call carries.
inline constexpr std::size_t kMaxData = std::size_t{256} << 10;

/// The cgroup, within the workload's, of the processes that are `restartable`.
inline constexpr const char* kRestartableGroup = "restartable";

struct Exit {
  /// The exit status, or 128 plus the signal.
  std::int32_t status = 0;
  std::int32_t signal = 0;
  bool timed_out = false;
  /// The kernel killed it, or the child whose status it passes on, for want of memory.
  bool out_of_memory = false;
};

/// A position in a process's two output streams.
struct Cursor {
  std::uint64_t out = 0;
  std::uint64_t err = 0;
};

struct ProcessInfo {
  /// The agent's number for the process. Unlike a PID it is never reused.
  std::uint32_t id = 0;
  std::int32_t pid = 0;
  std::vector<std::string> arguments;
  std::string user;
  std::optional<Exit> exit;
  bool on_terminal = false;
  /// In a list: where its output ends so far, and its note if those were asked for.
  Cursor written;
  std::string note;
};

struct Terminal {
  std::uint16_t rows = 24;
  std::uint16_t columns = 80;
};

struct StartProcess {
  static constexpr Kind kKind = Kind::start_process;
  using Reply = ProcessInfo;

  std::vector<std::string> arguments;
  std::vector<std::string> environment;
  /// Empty for the image's user.
  std::string user;
  /// Empty for the image's directory, or without one for the user's home.
  std::string directory;
  /// After this the process group is killed. 0 for no limit.
  std::uint64_t timeout_ms = 0;
  /// Without it, standard input is /dev/null.
  bool input = false;
  /// A reader that is attached from the first byte, or 0.
  std::uint64_t reader = 0;
  /// All three streams are one terminal, whose output counts as standard output.
  std::optional<Terminal> terminal;
  /// Runs beside the workload, even while that is frozen. Only for a guest that has been renewed.
  bool beside_workload = false;
  /// It and all that it starts are killed by a renewal that asks for that.
  bool restartable = false;
  /// Entries of "VARIABLE=secret".
  std::vector<std::string> secret_environment;
  /// Whatever the caller wants to know of the process later. It is kept while that runs.
  std::string note;
  /// Whenever it ends it is started again, under a new ID.
  bool keeps_running = false;
};

struct ProcessList {
  std::vector<ProcessInfo> processes;
};

/// Long command lines are cut short in the reply.
struct ListProcesses {
  static constexpr Kind kKind = Kind::list_processes;
  using Reply = ProcessList;

  /// Up to kMaxData of them in all.
  bool with_notes = false;
};

struct Output {
  std::string out;
  std::string err;
  Cursor next;
  /// Present once the process has ended and this is the last of its output.
  std::optional<Exit> exit;
};

/// Answered when there is output after `from`, or the process has ended.
/// It attaches `reader`: from then on the process waits rather than outrun it. With no reader
/// attached only the newest output is kept, and a later read starts where that begins.
struct ReadOutput {
  static constexpr Kind kKind = Kind::read_output;
  using Reply = Output;

  std::uint32_t process = 0;
  std::uint64_t reader = 0;
  Cursor from;
};

/// Answered when the process has taken all of `data`.
struct WriteInput {
  static constexpr Kind kKind = Kind::write_input;
  using Reply = Done;

  std::uint32_t process = 0;
  std::string data;
  bool close = false;
};

struct Detach {
  static constexpr Kind kKind = Kind::detach;
  using Reply = Done;

  std::uint32_t process = 0;
  std::uint64_t reader = 0;
  /// If the process has ended, it is no longer listed.
  bool forget = false;
};

/// Goes to the process's whole group.
struct Signal {
  static constexpr Kind kKind = Kind::signal;
  using Reply = Done;

  std::uint32_t process = 0;
  std::int32_t number = 0;
};

struct Resize {
  static constexpr Kind kKind = Kind::resize;
  using Reply = Done;

  std::uint32_t process = 0;
  Terminal size;
};

}  // namespace unclone::wire
