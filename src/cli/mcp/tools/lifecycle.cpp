// The tools create, fork, list, expose_port and remove.
#include "cli/handover.h"
#include "cli/mcp/tools/tools.h"
#include "cli/terminal.h"

namespace unclone::cli::mcp {
namespace {

Json sandbox_facts(const Json& sandbox) {
  return pick(sandbox, {"id", "name", "state", "reason", "template", "forked_from", "cpus",
                        "memory_mib", "expires_at", "warnings"});
}

/// After a cancellation nobody learns of the new sandboxes.
Result<void> remove_if_cancelled(const Call& call, const Json& started) {
  const Result<void> wanted = call.tick();
  if (!wanted) {
    for (const Json& sandbox : started) remove_unwanted(call.client, sandbox.at("id"));
  }
  return wanted;
}

Result<Reply> create_tool(const Sandboxes& sandboxes, const Json& creation, Call& call) {
  ApiCall create{"POST", {"sandboxes"}, {{"bake_only", "true"}, {"progress", "true"}}, creation};
  // The host would pull it, whatever the sandboxes' egress, and the template would never expire.
  const std::string origin = call.text("template");
  if (origin != creation.at("template").get<std::string>() && origin.starts_with("docker://"))
    return fail(Fault::denied, "only the user can choose an image, with the option --template");
  create.body["template"] = origin;
  create.body.update(sandboxes.creation_fields());
  if (!call.text("name").empty()) create.body["name"] = call.text("name");
  create.tick = [&] { return call.tick(); };
  TRY(call.client.follow(create, show_log_line));
  create.query.clear();
  const Json sandbox = TRY(start_sandboxes(call.client, create));
  TRY(remove_if_cancelled(call, Json::array({sandbox})));
  return Reply{sandbox_facts(sandbox)};
}

Result<Reply> fork_tool(Sandboxes& sandboxes, Call& call) {
  const std::string id = TRY(sandboxes.use_running(call));
  Json body = sandboxes.creation_fields(id);
  body["count"] = call.number("count");
  const Json forked =
      TRY(start_sandboxes(call.client, {"POST", {"sandboxes", id, "fork"}, {}, body}));
  TRY(remove_if_cancelled(call, forked.at("items")));
  Json facts = pick(forked, {"warnings"});
  for (const Json& child : forked.at("items")) facts["forks"].push_back(child.at("id"));
  return Reply{facts};
}

Result<Reply> list_tool(const Sandboxes& sandboxes, Call& call) {
  Json facts = {{"sandboxes", Json::array()}, {"templates", Json::array()}};
  const Json snapshots = TRY(call.client.list({"GET", {"snapshots"}}));
  for (const Json& sandbox : TRY(call.client.list({"GET", {"sandboxes"}}))) {
    if (!sandboxes.reaches(sandbox)) continue;
    Json& shown = facts["sandboxes"].emplace_back(sandbox_facts(sandbox));
    for (const Json& snapshot : snapshots) {
      if (snapshot.at("kind") == "checkpoint" && snapshot.at("stored") == true &&
          snapshot.at("source") == sandbox.at("id")) {
        shown["checkpoints"].push_back(pick(snapshot, {"id", "created_at", "expires_at"}));
      }
    }
  }
  for (const Json& known : TRY(call.client.list({"GET", {"templates"}}))) {
    if (std::ranges::count(facts["templates"], known.at("name")) == 0)
      facts["templates"].push_back(known.at("name"));
  }
  return Reply{facts};
}

Result<Reply> expose_tool(Sandboxes& sandboxes, Forwards& forwards, Call& call) {
  const std::string id = TRY(sandboxes.use_running(call));
  const std::string address = TRY(forwards.open(call.client, id, call.number("port")));
  return Reply{{{"address", address}, {"url", "http://" + address}}};
}

Result<Reply> remove_tool(const Sandboxes& sandboxes, Forwards& forwards, Call& call) {
  const Json sandbox = TRY(sandboxes.find(call));
  const std::string id = sandbox.at("id");
  if (!sandboxes.owns(sandbox))
    return fail(Fault::denied, "sandbox {} is the user's, and only the user can remove it", id);
  TRY(call.ask({"DELETE", {"sandboxes", id}}));
  forwards.close(id);
  return Reply{{{"removed", id}}};
}

}  // namespace

void add_lifecycle_tools(Tools& tools, Sandboxes& sandboxes, Forwards& forwards,
                         const Json& creation) {
  tools.push_back(
      {"create",
       "Start a sandbox: a Linux virtual machine of your own, apart from the user's machine. "
       "Returns its ID. The template 'base' is Debian with Python, Node.js, gcc and git. A "
       "template's first use can take minutes; if the call times out, call again.",
       Effect::adds,
       {{"template", "What it starts from. The tool list names others.", creation.at("template")},
        {"name", "A name to use in place of the ID: letters, digits, '-', '_' and '.'.", ""}},
       [&](Call& call) { return create_tool(sandboxes, creation, call); }});
  tools.push_back(
      {"fork",
       "Copy a sandbox as it runs, with its files, memory and processes, to try several things "
       "from one state. Returns the copies' IDs. The copies and the original are independent.",
       Effect::adds,
       {sandbox_parameter(), {"count", "How many copies.", 1, 1, 32}},
       [&](Call& call) { return fork_tool(sandboxes, call); }});
  tools.push_back(
      {"list",
       "List the sandboxes that you may use, with their checkpoints, and the templates.",
       Effect::reads,
       {},
       [&](Call& call) { return list_tool(sandboxes, call); }});
  tools.push_back(
      {"expose_port",
       "Let the user reach a TCP port of a sandbox, such as a web server's. Returns an address "
       "on 127.0.0.1 of the user's machine, which only the user's own programs can connect to.",
       Effect::adds,
       {sandbox_parameter(), {"port", "The port in the sandbox.", kRequiredNumber, 1, 65535}},
       [&](Call& call) { return expose_tool(sandboxes, forwards, call); }});
  tools.push_back({"remove",
                   "Destroy a sandbox that you made, with its files and processes. Its forks stay.",
                   Effect::overwrites,
                   {sandbox_parameter()},
                   [&](Call& call) { return remove_tool(sandboxes, forwards, call); }});
}

}  // namespace unclone::cli::mcp
