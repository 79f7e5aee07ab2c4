// unclone create, fork, park, resume, checkpoint, rollback, ttl, network, inspect, logs and rm
#include "base/text/text.h"
#include "cli/commands.h"
#include "cli/creation.h"
#include "cli/display/activity.h"
#include "cli/handover.h"
#include "cli/listing.h"
#include "cli/sandboxes/overview.h"
#include "cli/sandboxes/selection.h"
#include "cli/terminal.h"
#include "service/operations/fork.h"

namespace unclone::cli {
namespace {

constexpr const char* kNodeHelp = "In a fleet, the node that is to run it";
constexpr const char* kBootHelp = "Boot on the stored disk, without the memory";
constexpr const char* kGrowHelp = "Grow its disk to this size, such as 50GiB";

Result<Json> act_on(const std::string& id, const char* action, Json body = {},
                    const std::string& node = {}) {
  return ask_daemon({"POST", {"sandboxes", id, action}, {{"node", node}}, std::move(body)})
      .map(show_warnings);
}

Result<int> run_create(const CreateArguments& arguments) {
  const Client client = TRY(Client::connect());
  const Json created = TRY(create_sandbox(client, arguments));
  // With a key, the sandbox may be older than this call, and in use.
  if (!arguments.idempotency_key.empty()) return print_item(created, arguments.json);
  return hand_over(client, created, arguments.json);
}

struct ForkArguments : Target {
  std::size_t count = 1;
  SandboxFlags options;
  bool no_credentials = false;
};

Result<int> run_fork(const ForkArguments& arguments) {
  SandboxFlags shared = arguments.options;
  const SecretArguments own = shared.secrets.take_numbered();
  Json body = TRY(shared.to_body());
  body["count"] = arguments.count;
  if (arguments.no_credentials) body["inherit_credentials"] = false;
  for (std::size_t child = 1; child <= arguments.count; ++child) {
    const Json grants = TRY(shared.grants.to_json(std::to_string(child)));
    if (own.entries.empty() && grants.empty()) break;
    const Json secrets = TRY(own.to_json(std::to_string(child)));
    body["children"].push_back({{"secrets", secrets}, {"credentials", grants}});
  }
  const Client client = TRY(Client::connect());
  const Json children = TRY(while_showing("forking " + arguments.id, [&] {
    return start_sandboxes(client, {"POST", {"sandboxes", arguments.id, "fork"}, {}, body});
  }))["items"];
  return hand_over(client, children, arguments.json);
}

struct CheckpointArguments : Target {
  std::string max_live = "1";
  std::size_t max_restores = 0;
  bool no_copies = false;
  bool cold = false;
  std::string ttl;
};

Result<int> run_checkpoint(const CheckpointArguments& arguments) {
  Json body = {{"max_live", TRY(count_or_none("--max-live", arguments.max_live))},
               {"copyable", !arguments.no_copies},
               {"cold", arguments.cold}};
  if (arguments.max_restores != 0) body["max_restores"] = arguments.max_restores;
  if (!arguments.ttl.empty()) body["ttl_seconds"] = TRY(seconds_or_none("--ttl", arguments.ttl));
  const Json snapshot = TRY(while_showing(
      "checkpointing " + arguments.id, [&] { return act_on(arguments.id, "checkpoint", body); }));
  return print_item(snapshot, arguments.json);
}

struct TtlArguments : Target {
  std::vector<std::string> duration;
  std::string on_expiry;
};

struct SwitchArguments : Target {
  std::string snapshot;
  SecretArguments secrets;
  std::string node;
  std::string disk;
  bool cold = false;
};

struct ParkArguments : Selection {
  bool cold = false;
};

Result<int> run_park(const ParkArguments& arguments) {
  return arguments.change_each("running", [&](const Client& client, const std::string& id) {
    const Activity activity("parking " + id);
    return client.call({"POST", {"sandboxes", id, "park"}, {}, {{"cold", arguments.cold}}});
  });
}

Result<int> remove_sandboxes(const Selection& selection) {
  return selection.change_each("", [](const Client& client, const std::string& id) {
    return client.call({"DELETE", {"sandboxes", id}});
  });
}

Result<int> resume_or_roll_back(const SwitchArguments& arguments, const char* action, Json body) {
  body["secrets"] = TRY(arguments.secrets.to_json());
  body["cold"] = arguments.cold;
  TRY(add_disk_size(body, arguments.disk));
  return finish(act_on(arguments.id, action, body, arguments.node));
}

Result<int> run_resume(const SwitchArguments& arguments) {
  const Activity activity("resuming " + arguments.id);
  return resume_or_roll_back(arguments, "resume", {});
}

Result<int> run_rollback(const SwitchArguments& arguments) {
  const Activity activity("rolling back " + arguments.id);
  return resume_or_roll_back(arguments, "rollback", {{"snapshot", arguments.snapshot}});
}

Result<int> run_ttl(const TtlArguments& arguments) {
  Json body;
  body["ttl_seconds"] = TRY(seconds_or_none("ttl", join(arguments.duration, " ")));
  if (!arguments.on_expiry.empty()) body["on_expiry"] = arguments.on_expiry;
  return finish(act_on(arguments.id, "ttl", body));
}

struct NetworkArguments : Target {
  EgressArguments rules;
};

Result<int> run_network(const NetworkArguments& arguments) {
  const Json rules = arguments.rules.to_json();
  const ApiCall call = rules.is_null()
                           ? ApiCall{"GET", {"sandboxes", arguments.id}}
                           : ApiCall{"PUT", {"sandboxes", arguments.id, "network"}, {}, rules};
  return print_json(TRY(ask_daemon(call))["network"]);
}

struct InspectArguments : Target {
  bool show_token = false;
};

Result<int> run_inspect(const InspectArguments& arguments) {
  const char* const collection = arguments.id.starts_with("sn_") ? "snapshots" : "sandboxes";
  const Json item = TRY(ask_daemon({"GET", {collection, arguments.id}}));
  if (!arguments.show_token) return print_json(item);
  return finish(print(api::to_text(item, 2)));
}

Result<int> run_logs(const Target& arguments) {
  return finish(ask_daemon(
      {.method = "GET", .path = {"sandboxes", arguments.id, "logs"}, .download = print}));
}

template <class Arguments>
Arguments& on_sandbox(const Subcommand& command, Result<int> (*run)(const Arguments&)) {
  Arguments& arguments = command.runs(run);
  command.sandbox(arguments.id);
  return arguments;
}

void declare_creation(const Subcommand& unclone) {
  const Subcommand create =
      unclone.add("create", "Start a sandbox, and print its ID", "create base --name web --ttl 1h");
  CreateArguments& created = create.runs(run_create);
  created.declare_origin(create);
  created.options.declare(create);
  create.text("--idempotency-key", created.idempotency_key,
              "A repeat with the same key makes no second sandbox");
  create.text("--node", created.node, kNodeHelp);
  create.flag("--json", created.json, "Print JSON");

  const Subcommand fork = unclone.add(
      "fork", "Copy a running sandbox, and print the children's IDs", "fork $ID --count 8");
  ForkArguments& forked = on_sandbox(fork, run_fork);
  fork.number("--count", forked.count, 1, service::kLargestFork, "How many children");
  forked.options.declare(fork);
  fork.flag("--no-credentials", forked.no_credentials, "The children inherit none of the parent's");
  fork.flag("--json", forked.json, "Print JSON");
}

void declare_changes(const Subcommand& unclone) {
  const Subcommand park = unclone.add("park", "Store sandboxes, and free their memory", "park $ID");
  ParkArguments& parked = park.runs(run_park);
  parked.declare(park);
  park.flag("--cold", parked.cold, "Keep the disk alone");
  const Subcommand resume =
      unclone.add("resume", "Run a parked or lost sandbox again", "resume $ID");
  SwitchArguments& resumed = on_sandbox(resume, run_resume);
  resumed.secrets.declare(resume);
  resume.flag("--cold", resumed.cold, kBootHelp);
  resume.text("--disk", resumed.disk, kGrowHelp);
  resume.text("--node", resumed.node, kNodeHelp);

  const Subcommand checkpoint =
      unclone.add("checkpoint", "Store a snapshot of a sandbox, and print its ID",
                  "checkpoint $ID --max-live 4");
  CheckpointArguments& marked = on_sandbox(checkpoint, run_checkpoint);
  checkpoint.text("--max-live", marked.max_live,
                  "The most live descendants, or none for no limit; this sandbox is one");
  checkpoint.number("--max-restores", marked.max_restores, 1, 1'000'000'000,
                    "The most restores ever");
  checkpoint.flag("--no-copies", marked.no_copies,
                  "Its descendants cannot be forked or copied further");
  checkpoint.flag("--cold", marked.cold, "Keep the disk alone");
  checkpoint.text("--ttl", marked.ttl,
                  "When it expires, such as 7d, or none; by default in 30 days");
  checkpoint.flag("--json", marked.json, "Print JSON");

  const Subcommand rollback = unclone.add("rollback", "Return a sandbox to one of its checkpoints",
                                          "rollback $ID $SNAPSHOT");
  SwitchArguments& switched = on_sandbox(rollback, run_rollback);
  rollback.text("snapshot", switched.snapshot, "The checkpoint").refers_to(Referent::snapshot);
  switched.secrets.declare(rollback);
  rollback.flag("--cold", switched.cold, kBootHelp);
  rollback.text("--disk", switched.disk, kGrowHelp);
  rollback.text("--node", switched.node, kNodeHelp);

  const Subcommand ttl = unclone.add("ttl", "Set a sandbox's time to live, from now", "ttl $ID 2h");
  TtlArguments& timed = on_sandbox(ttl, run_ttl);
  ttl.list("duration", timed.duration, "Such as 1h30m or 7 days, or none");
  ttl.text("--on-expiry", timed.on_expiry, "remove, park or park-cold");

  const Subcommand network =
      unclone.add("network", "Show where a sandbox may connect to, or replace its rules",
                  "network $ID --allow example.com");
  NetworkArguments& ruled = on_sandbox(network, run_network);
  ruled.rules.declare(network);
  network.flag("--json", ruled.json, "It is JSON either way");

  const Subcommand rm = unclone.add("rm", "Remove sandboxes", "rm $ID");
  rm.runs(remove_sandboxes).declare(rm);
}

void declare_reports(const Subcommand& unclone) {
  const Subcommand inspect =
      unclone.add("inspect", "Show a sandbox, its lineage, its last renewal and what that missed",
                  "inspect $ID");
  InspectArguments& inspected = on_sandbox(inspect, run_inspect);
  inspect.flag("--show-token", inspected.show_token, "Include the sandbox's access token");
  inspect.flag("--json", inspected.json, "It is JSON either way");
  on_sandbox(unclone.add("logs", "Show a sandbox's boot log", "logs $ID"), run_logs);
}

}  // namespace

void declare_sandboxes(const Subcommand& unclone) {
  declare_creation(unclone);
  declare_changes(unclone);
  declare_overview(unclone);
  declare_reports(unclone);
}

}  // namespace unclone::cli
