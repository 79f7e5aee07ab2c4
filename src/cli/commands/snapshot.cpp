// unclone snapshot ls, tree, set, verify, rm and gc
#include <set>

#include "cli/commands.h"
#include "cli/creation.h"
#include "cli/listing.h"
#include "cli/terminal.h"

namespace unclone::cli {
namespace {

Result<Json> stored_snapshots(const Client& client) {
  Json stored = Json::array();
  for (Json& snapshot : TRY(client.list({"GET", {"snapshots"}}))) {
    if (snapshot.at("stored")) stored.push_back(std::move(snapshot));
  }
  return stored;
}

Result<int> list_snapshots(const Target& arguments) {
  return print_list(TRY(stored_snapshots(TRY(Client::connect()))), arguments.json,
                    {"id", "kind", "template", "source", "created_at", "expires_at", "alone_bytes",
                     "shared_bytes", "policy"});
}

/// Each node's label, under the ID of its parent.
using Branches = std::multimap<std::string, std::pair<std::string, std::string>>;

std::string draw(const Branches& branches, const std::string& parent, const std::string& indent) {
  std::string text;
  const auto [first, end] = branches.equal_range(parent);
  for (auto branch = first; branch != end; ++branch) {
    const bool last = std::next(branch) == end;
    const auto& [id, label] = branch->second;
    const char* const joint = last ? "└─ " : "├─ ";
    const char* const stem = last ? "   " : "│  ";
    text += fmt::format("{}{}{}  {}\n", indent, parent.empty() ? "" : joint, id, label);
    text += draw(branches, id, parent.empty() ? "" : indent + stem);
  }
  return text;
}

std::string describe(const Json& snapshot) {
  std::string text = plain(snapshot.at("kind"));
  text += snapshot.at("source").is_null() ? ' ' + plain(snapshot.at("template"))
                                          : " of " + plain(snapshot.at("source"));
  if (snapshot.at("kind") == "checkpoint")
    text += " (" + (snapshot.at("stored") ? plain(snapshot.at("policy")) : "removed") + ')';
  return text;
}

Result<int> run_tree(const Target& arguments) {
  const Client client = TRY(Client::connect());
  const Json snapshots = TRY(client.list({"GET", {"snapshots"}}));
  if (arguments.json) return print_json(snapshots);
  Branches branches;
  std::set<std::string> known;
  for (const Json& snapshot : snapshots) known.insert(plain(snapshot.at("id")));
  const auto under = [&](const Json& parent) {
    return known.contains(plain(parent)) ? plain(parent) : "";
  };
  for (const Json& sandbox : TRY(client.list({"GET", {"sandboxes"}, {{"limit", "1000"}}}))) {
    std::string label = plain(sandbox.at("state"));
    if (const Json name = sandbox.value("name", Json()); !name.is_null())
      label += "  " + plain(name);
    branches.emplace(under(sandbox.at("snapshot")), std::pair(plain(sandbox.at("id")), label));
  }
  for (const Json& snapshot : snapshots) {
    branches.emplace(under(snapshot.at("parent")),
                     std::pair(plain(snapshot.at("id")), describe(snapshot)));
  }
  return finish(print(draw(branches, "", "")));
}

struct LimitArguments : Target {
  std::string max_live;
  std::string max_restores;
  std::string ttl;
};

Result<int> run_set_limits(const LimitArguments& arguments) {
  Json body;
  if (!arguments.max_live.empty())
    body["max_live"] = TRY(count_or_none("--max-live", arguments.max_live));
  if (!arguments.max_restores.empty())
    body["max_restores"] = TRY(count_or_none("--max-restores", arguments.max_restores));
  if (!arguments.ttl.empty()) body["ttl_seconds"] = TRY(seconds_or_none("--ttl", arguments.ttl));
  if (body.empty()) return fail(Fault::invalid, "give --max-live, --max-restores or --ttl");
  const Json snapshot = TRY(ask_daemon({"POST", {"snapshots", arguments.id, "limits"}, {}, body}));
  return arguments.json ? print_json(snapshot) : kSuccess;
}

Result<int> run_verify(const Target& arguments) {
  const Client client = TRY(Client::connect());
  const Json results =
      arguments.id == "all"
          ? TRY(client.list({"POST", {"verify"}}))
          : Json::array({TRY(client.call({"POST", {"snapshots", arguments.id, "verify"}}))});
  TRY(print_list(results, arguments.json, {"id", "ok", "problem"}));
  return std::ranges::all_of(results,
                             [](const Json& result) { return result.at("ok").get<bool>(); })
             ? kSuccess
             : kFinding;
}

Result<int> run_gc(const Target& /*none*/) {
  return finish(ask_daemon({"POST", {"gc"}}));
}

}  // namespace

void declare_snapshot(const Subcommand& unclone) {
  const Subcommand group = unclone.add_group("snapshot", "List, check, move and remove snapshots");
  const Subcommand ls = group.add("ls", "List the stored snapshots", "snapshot ls");
  ls.flag("--json", ls.runs(list_snapshots).json, "Print JSON");

  const Subcommand tree = group.add("tree", "Draw what descends from what", "snapshot tree");
  tree.flag("--json", tree.runs(run_tree).json, "Print JSON");

  const Subcommand set =
      group.add("set", "Change a checkpoint's limits", "snapshot set $SNAPSHOT --max-live 4");
  LimitArguments& limits = set.runs(run_set_limits);
  set.text("id", limits.id, "The checkpoint").refers_to(Referent::snapshot);
  set.text("--max-live", limits.max_live, "The most live descendants, or none for no limit");
  set.text("--max-restores", limits.max_restores, "The most restores ever, or none");
  set.text("--ttl", limits.ttl, "When it expires, from now, such as 7d, or none");
  set.flag("--json", limits.json, "Print the checkpoint as JSON");

  const Subcommand verify =
      group.add("verify", "Check every byte of a snapshot, or of all", "snapshot verify");
  Target& verified = verify.runs(run_verify);
  verified.id = "all";
  verify.text("id", verified.id, "The snapshot").refers_to(Referent::snapshot);
  verify.flag("--json", verified.json, "Print JSON");

  const Subcommand rm =
      group.add("rm", "Remove checkpoints; their descendants run on", "snapshot rm $SNAPSHOT");
  rm.list("ids", deletes_from(rm, "snapshots").ids, "The checkpoints")
      .refers_to(Referent::snapshot);

  declare_export_and_import(group);
  group.add("gc", "Remove the stored data that nothing needs", "snapshot gc").runs(run_gc);
}

}  // namespace unclone::cli
