// Watches whose events wait in the daemon until a client polls for them.
#pragma once

#include "api/e2b/envd/watch/changes.h"
#include "service/state/instance.h"

namespace unclone::api::envd {

class Watcher : public std::enable_shared_from_this<Watcher> {
 public:
  static Result<std::shared_ptr<Watcher>> start(const Call& call);

  /// Those since the last time, with commas between them. They include those of what the guest had
  /// done when this was called, unless those are very many. Blocks.
  Result<std::string> take_events(const Call& call);
  /// Its VM has ended, or its client has stopped polling without a word.
  bool is_over() const;

 private:
  Watcher() = default;

  void read_on();
  void note(const http::Source::Piece& piece);

  std::shared_ptr<service::Instance> instance_;
  EventForm form_;
  std::shared_ptr<http::Source> source_;
  std::atomic<Clock::time_point> polled_ = Clock::now();
  std::mutex mutex_;
  std::string events_;
  std::optional<Error> failure_;
  bool reading_ = false;
};

/// A watcher counts as a stream of its sandbox, which bounds their number.
class Watchers {
 public:
  /// Returns its ID.
  Result<std::string> start(const Call& call);
  Result<std::shared_ptr<Watcher>> find(const SandboxId& sandbox, const std::string& id);
  void remove(const SandboxId& sandbox, const std::string& id);

 private:
  std::mutex mutex_;
  std::map<std::pair<SandboxId, std::string>, std::shared_ptr<Watcher>> watchers_;
};

}  // namespace unclone::api::envd
