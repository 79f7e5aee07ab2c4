// Which sandboxes a server may touch, and how long those that it makes last.
#pragma once

#include <map>
#include <mutex>
#include <set>

#include "cli/mcp/tool.h"

namespace unclone::cli::mcp {

/// The parameter that `Sandboxes::find` and `use` read.
inline Parameter sandbox_parameter() {
  return {"sandbox", "The sandbox's ID or name."};
}

class Sandboxes {
 public:
  /// It owns the sandboxes that servers of that `group` have made. `lent` has others' IDs.
  Sandboxes(std::string group, std::set<std::string> lent, Milliseconds ttl)
      : group_(std::move(group)), lent_(std::move(lent)), ttl_(ttl) {}

  bool owns(const Json& sandbox) const;
  bool reaches(const Json& sandbox) const;

  /// The sandbox that the call names.
  Result<Json> find(const Call& call) const;
  /// The same, for a call that counts as use for as long as it lasts.
  Result<Json> use(Call& call);
  /// The ID of the same. One of its own that the daemon has parked is resumed.
  Result<std::string> use_running(Call& call);

  /// For a create, or for a fork of `parent`: what makes the sandbox its own, and makes it expire.
  Json creation_fields(const Json& parent = {}) const;
  Result<Json> checkpoint(const Call& call, const std::string& sandbox);

 private:
  std::string mark(const Json& parent) const;
  Result<void> extend(const Client& client, const Json& sandbox);
  Result<void> extend_checkpoints(const Client& client, const Json& sandbox);

  std::string group_;
  std::set<std::string> lent_;
  Milliseconds ttl_;

  std::mutex mutex_;
  std::set<std::string> checkpoints_;
  /// By sandbox, when its checkpoints are extended next.
  std::map<std::string, Clock::time_point> due_;
};

/// Whether the sandbox took the snapshot, or descends from it.
bool is_in_history(const Json& snapshot, const Json& sandbox);

}  // namespace unclone::cli::mcp
