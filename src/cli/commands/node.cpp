// unclone node ls, drain and import
#include "cli/commands.h"
#include "cli/listing.h"
#include "cli/local_host.h"
#include "fleet/home_import.h"

namespace unclone::cli {
namespace {

Result<int> list_nodes(const Target& arguments) {
  return print_all({"nodes"}, arguments.json,
                   {"id", "state", "sandboxes", "free_memory_mib", "address", "version"});
}

struct DrainArguments : Target {
  bool undo = false;
};

Result<int> run_drain(const DrainArguments& arguments) {
  const Json drained =
      TRY(ask_daemon({arguments.undo ? "DELETE" : "POST", {"nodes", arguments.id, "drain"}}));
  if (arguments.undo) return kSuccess;
  show_warnings(drained);
  if (arguments.json) return print_json(drained);
  return finish(print(fmt::format("{} moved, {} left parked\n", plain(drained.at("moved")),
                                  plain(drained.at("parked")))));
}

Result<int> run_home_import(const Target& arguments) {
  const config::Config config = TRY(config::Config::load());
  if (!config.host.fleet)
    return fail(Fault::invalid, "run this with the settings of a node, such as database_url");
  const config::Config single = TRY(config::Config::of_home(arguments.id));
  const std::unique_ptr<daemon::Host> host = TRY(daemon::Host::open(config.host, show_progress));
  return finish(fleet::import_home(host->repository, host->fleet->id, config.node_name,
                                   show_progress, single.host));
}

}  // namespace

void declare_node(const Subcommand& unclone) {
  const Subcommand group = unclone.add_group("node", "List and drain the nodes of a fleet");
  const Subcommand ls = group.add("ls", "List the nodes", "node ls");
  ls.flag("--json", ls.runs(list_nodes).json, "Print JSON");

  const Subcommand drain = group.add(
      "drain", "Move a node's sandboxes to others, and keep new ones away", "node drain worker-3");
  DrainArguments& drained = drain.runs(run_drain);
  drain.text("name", drained.id, "The node");
  drain.flag("--undo", drained.undo, "Let it take sandboxes again");
  drain.flag("--json", drained.json, "Print JSON");

  const Subcommand move =
      group.add("import", "Move all that a single host has stored into the fleet",
                "node import ~/.local/state/unclone");
  move.text("home", move.runs(run_home_import).id,
            "That host's home, after 'unclone shutdown --park'");
}

}  // namespace unclone::cli
