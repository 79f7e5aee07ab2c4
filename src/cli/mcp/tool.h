// What the server needs to know of a tool, and what a tool gets for one call.
#pragma once

#include <atomic>
#include <functional>

#include "base/io/wait.h"
#include "cli/client.h"
#include "cli/mcp/parameters.h"

namespace unclone::cli::mcp {

/// For one thread.
struct Call {
  std::string text(const char* name) const { return arguments.at(name); }
  std::size_t number(const char* name) const { return arguments.at(name); }
  bool flag(const char* name) const { return arguments.at(name); }

  /// For whatever waits. Fails once the client has cancelled the call.
  Result<void> tick() const {
    if (cancelled) return fail(Fault::interrupted, "the call was cancelled");
    if (while_waiting) while_waiting();
    return check_interrupted();
  }

  Result<Json> ask(ApiCall request) const {
    request.tick = [this] { return tick(); };
    return client.call(request);
  }

  const Client client;
  const Json arguments;
  const std::atomic<bool>& cancelled;
  std::function<void()> while_waiting;
};

/// A guest's text is a block of its own, so that it needs no escapes and cannot pass for a fact.
struct Reply {
  Json facts;
  std::string text;
};

enum class Effect : std::uint8_t {
  reads,
  adds,
  overwrites,
  /// It can do whatever the sandbox can, also on the network.
  anything,
};

struct Tool {
  const char* name;
  std::string description;
  Effect effect;
  Parameters parameters;
  std::function<Result<Reply>(Call&)> run;
};

using Tools = std::vector<Tool>;

}  // namespace unclone::cli::mcp
