// The tools checkpoint, rollback and diff.
#include "cli/mcp/excerpt.h"
#include "cli/mcp/tools/tools.h"

namespace unclone::cli::mcp {
namespace {

Result<Reply> checkpoint_tool(Sandboxes& sandboxes, Call& call) {
  const std::string id = TRY(sandboxes.use_running(call));
  return Reply{pick(TRY(sandboxes.checkpoint(call, id)), {"id", "expires_at", "warnings"})};
}

/// The daemon refuses any but the sandbox's own checkpoints.
Result<Reply> rollback_tool(Sandboxes& sandboxes, Call& call) {
  const std::string id = TRY(sandboxes.use(call)).at("id");
  const Json body = {{"snapshot", call.text("checkpoint")}};
  const Json sandbox = TRY(call.ask({"POST", {"sandboxes", id, "rollback"}, {}, body}));
  return Reply{pick(sandbox, {"id", "state", "warnings"})};
}

Result<Reply> diff_tool(Sandboxes& sandboxes, Call& call) {
  const Json sandbox = TRY(sandboxes.use(call));
  std::string since = call.text("checkpoint");
  if (!since.empty()) {
    // A comparison with another would show the names of its files.
    const Json snapshot = TRY(call.ask({"GET", {"snapshots", since}}));
    if (!is_in_history(snapshot, sandbox))
      return fail(Fault::denied, "the sandbox neither took that checkpoint, nor descends from it");
    since = snapshot.at("id");
  }
  const Json diff = TRY(call.ask({"GET",
                                  {"sandboxes", sandbox.at("id"), "diff"},
                                  {{"snapshot", since}, {"path", call.text("path")}}}));
  const Json& items = diff.at("items");
  Json facts = pick(diff, {"warnings"});
  facts.update({{"total", items.size()}, {"changes", Json::array()}});
  if (diff.at("truncated") == true) facts["note"] = "there are more changes; ask for one folder";
  std::size_t next = call.number("offset");
  for (std::size_t shown = 0; next < items.size() && shown < kExcerptSize; ++next)
    shown += api::to_text(facts["changes"].emplace_back(items[next])).size();
  if (next < items.size()) facts["next_offset"] = next;
  return Reply{facts};
}

}  // namespace

void add_checkpoint_tools(Tools& tools, Sandboxes& sandboxes) {
  tools.push_back({"checkpoint",
                   "Save a sandbox's whole state, with its memory and processes, while it runs on. "
                   "Returns an ID for rollback and diff. Take one before a risky step. Using the "
                   "sandbox puts off its expiry.",
                   Effect::adds,
                   {sandbox_parameter()},
                   [&](Call& call) { return checkpoint_tool(sandboxes, call); }});
  tools.push_back({"rollback",
                   "Return a sandbox to one of its own checkpoints. All that has happened in it "
                   "since is undone, and read_output no longer follows its jobs.",
                   Effect::overwrites,
                   {sandbox_parameter(), {"checkpoint", "The checkpoint's ID."}},
                   [&](Call& call) { return rollback_tool(sandboxes, call); }});
  tools.push_back(
      {"diff",
       "List the files that were added, changed and removed in a sandbox, without their content. "
       "There are more as long as the reply has a next_offset.",
       Effect::reads,
       {sandbox_parameter(),
        {"checkpoint", "Compare with this checkpoint, instead of with the template.", ""},
        {"path", "Only this folder or file. It must be absolute.", ""},
        {"offset", "The change to begin at, such as the last next_offset.", 0}},
       [&](Call& call) { return diff_tool(sandboxes, call); }});
}

}  // namespace unclone::cli::mcp
