// A command in a sandbox whose output is gathered here, also between calls. The guest itself keeps
// too little of it to read on in a long one.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "cli/mcp/tool.h"

namespace unclone::cli::mcp {

class Job {
 public:
  struct State {
    bool has_ended() const { return !exit.is_null() || failure.has_value(); }

    /// As the API gives them. Null until the command has started, and until it has ended.
    Json process;
    Json exit;
    /// Why it could not be started, or followed to its end.
    std::optional<Error> failure;
    /// The latest of the output, and how much came before that.
    std::string output;
    std::size_t dropped = 0;
  };

  /// `command` is the body for the route `exec`.
  Job(Client client, std::string sandbox, Json command);

  /// Until the command has started, and then until it ends or the deadline passes.
  Result<void> wait(const Call& call, Deadline deadline);
  /// Kills its process group.
  void kill(const Client& client);
  /// Stops following it. It runs on.
  void let_go() { follower_.request_stop(); }

  template <class Look>
  auto look(const Look& at) const {
    const std::scoped_lock lock(mutex_);
    return at(state_);
  }

 private:
  void follow(const std::stop_token& stop, const Client& client, Json command);
  void take(const Json& line);

  std::string sandbox_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  State state_;
  std::jthread follower_;
};

/// The jobs by their numbers. Those that ended first are forgotten when there are too many.
class Jobs {
 public:
  Jobs() = default;
  Jobs(const Jobs&) = delete;
  Jobs& operator=(const Jobs&) = delete;
  ~Jobs();

  struct Entry {
    std::size_t number;
    std::string sandbox;
    std::shared_ptr<Job> job;
  };

  Result<Entry> start(const Client& client, const std::string& sandbox, Json command);
  Result<Entry> find(const std::string& sandbox, std::size_t number);

 private:
  std::mutex mutex_;
  std::vector<Entry> entries_;
  std::size_t last_number_ = 0;
};

}  // namespace unclone::cli::mcp
