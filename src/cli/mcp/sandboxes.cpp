#include "cli/mcp/sandboxes.h"

#include "base/text/text.h"
#include "base/text/units.h"

namespace unclone::cli::mcp {
namespace {

constexpr const char* kOwnerLabel = "mcp";

double in_seconds(Milliseconds duration) {
  return std::chrono::duration<double>(duration).count();
}

/// Only these are extended, so a longer time that a person has set stays.
bool expires_within(const Json& thing, Milliseconds duration) {
  const Json& expiry = thing.at("expires_at");
  return expiry.is_string() &&
         expiry.get<std::string>() < format_time(wall_clock_ms() + duration.count());
}

}  // namespace

/// Forks inherit labels. With the parent in it, the mark does not fit a fork that a person makes.
std::string Sandboxes::mark(const Json& parent) const {
  return parent.is_null() ? group_ : fmt::format("{}/{}", group_, parent.get<std::string>());
}

bool Sandboxes::owns(const Json& sandbox) const {
  return sandbox.at("labels").value(kOwnerLabel, "") == mark(sandbox.at("forked_from"));
}

bool Sandboxes::reaches(const Json& sandbox) const {
  return owns(sandbox) || lent_.contains(sandbox.at("id"));
}

Result<Json> Sandboxes::find(const Call& call) const {
  const std::string name = call.text("sandbox");
  Json sandbox = TRY(call.ask({"GET", {"sandboxes", name}}));
  if (reaches(sandbox)) return sandbox;
  return fail(Fault::denied,
              "this server did not make the sandbox '{}'; the user can hand it over by starting "
              "'unclone mcp' with --sandbox",
              printable(name));
}

Result<Json> Sandboxes::use(Call& call) {
  Json sandbox = TRY(find(call));
  TRY(extend(call.client, sandbox));
  const std::string id = sandbox.at("id");
  call.while_waiting = [this, &call, id, due = Deadline(ttl_ / 4)]() mutable {
    if (!due.passed()) return;
    due = ttl_ / 4;
    const Client side = call.client.another();  // The call's own is busy.
    if (const Result<Json> now = side.call({"GET", {"sandboxes", id}}))
      best_effort(extend(side, *now));
  };
  return sandbox;
}

Result<std::string> Sandboxes::use_running(Call& call) {
  const Json sandbox = TRY(use(call));
  std::string id = sandbox.at("id");
  if (sandbox.at("state") != "parked" || !owns(sandbox)) return id;
  const Result<Json> resumed = call.ask({"POST", {"sandboxes", id, "resume"}});
  // Another call may have been quicker.
  if (!resumed && resumed.error().fault != Fault::conflict) return Failure(resumed.error());
  return id;
}

Json Sandboxes::creation_fields(const Json& parent) const {
  return {{"labels", {{kOwnerLabel, mark(parent)}}},
          {"ttl_seconds", in_seconds(ttl_)},
          {"on_expiry", "remove"}};
}

Result<Json> Sandboxes::checkpoint(const Call& call, const std::string& sandbox) {
  Json made = TRY(call.ask(
      {"POST", {"sandboxes", sandbox, "checkpoint"}, {}, {{"ttl_seconds", in_seconds(2 * ttl_)}}}));
  const std::scoped_lock lock(mutex_);
  checkpoints_.insert(made.at("id").get<std::string>());
  return made;
}

Result<void> Sandboxes::extend(const Client& client, const Json& sandbox) {
  // A burst of calls makes one change.
  if (owns(sandbox) && expires_within(sandbox, ttl_ - std::min<Milliseconds>(ttl_ / 10, 10s))) {
    TRY(client.call(
        {"POST", {"sandboxes", sandbox.at("id"), "ttl"}, {}, {{"ttl_seconds", in_seconds(ttl_)}}}));
  }
  return extend_checkpoints(client, sandbox);
}

/// Each change is sealed in the store, so checkpoints get twice the time, and seldom. They still
/// outlast their sandbox.
Result<void> Sandboxes::extend_checkpoints(const Client& client, const Json& sandbox) {
  std::unique_lock lock(mutex_);
  const Clock::time_point now = Clock::now();
  std::erase_if(due_, [&](const auto& entry) { return entry.second <= now; });
  if (!due_.try_emplace(sandbox.at("id"), now + (ttl_ / 2)).second) return {};
  const std::set<std::string> made = checkpoints_;
  lock.unlock();

  for (const Json& snapshot : TRY(client.list({"GET", {"snapshots"}}))) {
    // An earlier server of the group may have taken it.
    const bool is_own = made.contains(snapshot.at("id"))
                            ? is_in_history(snapshot, sandbox)
                            : owns(sandbox) && snapshot.at("source") == sandbox.at("id");
    if (!is_own || snapshot.at("kind") != "checkpoint" || !expires_within(snapshot, 2 * ttl_))
      continue;
    // It may have been removed meanwhile.
    best_effort(client.call({"POST",
                             {"snapshots", snapshot.at("id"), "limits"},
                             {},
                             {{"ttl_seconds", in_seconds(2 * ttl_)}}}));
  }
  return {};
}

bool is_in_history(const Json& snapshot, const Json& sandbox) {
  return snapshot.at("source") == sandbox.at("id") ||
         std::ranges::any_of(sandbox.at("lineage"), [&](const Json& ancestor) {
           return ancestor.at("id") == snapshot.at("id");
         });
}

}  // namespace unclone::cli::mcp
