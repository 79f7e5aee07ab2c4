// unclone serve, shutdown, console, events and key

#include "daemon/daemon.h"

#include "base/io/file.h"
#include "base/io/unix_socket.h"
#include "base/io/work_folder.h"
#include "base/process/environment.h"
#include "base/text/text.h"
#include "catalog/templates.h"
#include "cli/commands.h"
#include "cli/listing.h"
#include "cli/terminal.h"

namespace unclone::cli {
namespace {

struct ServeArguments {
  std::string config;
  std::map<std::string, std::string> options;
  bool detached = false;
};

Result<int> run_serve(const ServeArguments& arguments) {
  return finish(daemon::serve(TRY(config::Config::load(arguments.config, arguments.options)),
                              arguments.detached));
}

struct ShutdownArguments {
  bool park = false;
};

/// One that cannot be parked must not keep the others from it: the host may be going down.
Result<void> park_each(const Client& client, const Json& sandboxes) {
  std::size_t left = 0;
  for (const Json& sandbox : sandboxes) {
    const std::string id = plain(sandbox.at("id"));
    const Result<Json> parked = client.call({"POST", {"sandboxes", id, "park"}});
    if (parked || parked.error().fault == Fault::not_found) continue;
    if (parked.error().fault == Fault::interrupted) return Failure(parked.error());
    const Result<Json> now = client.call({"GET", {"sandboxes", id}});
    if (now && now->at("state") != "running") continue;
    complain(fmt::format("cannot park {}: {}", id, parked.error().message));
    ++left;
  }
  if (left == 0) return {};
  return fail(Fault::internal, "the daemon runs on, for the sandboxes that were not parked: {}",
              left);
}

Result<int> run_shutdown(const ShutdownArguments& arguments) {
  if (variable("UNCLONE_URL"))
    return fail(Fault::invalid, "a daemon is stopped on its own host; unset UNCLONE_URL");
  const config::Config config = TRY(config::Config::load());
  if (!arguments.park && !connect_unix(config.socket())) return kSuccess;
  const Client client = TRY(Client::connect());
  const bool is_node = path_exists(config.host.watchdog_folder());
  if (is_node && arguments.park)
    return fail(Fault::invalid, "a node's sandboxes are moved away by 'unclone node drain'");
  const Json running =
      is_node ? Json::array()
              : TRY(client.list({"GET", {"sandboxes"}, {{"state", "running"}, {"limit", "1000"}}}));
  if (is_node) {
    complain(
        "any sandboxes that run here are lost unless a daemon starts within twice the "
        "lease_time; 'unclone node drain' moves them first");
  } else if (arguments.park) {
    TRY(park_each(client, running));
  } else if (!running.empty()) {
    complain(
        fmt::format("sandboxes that run on, for the next daemon to adopt: {}", running.size()));
  }
  TRY(client.call({"POST", {"shutdown"}}));
  return finish(about("the daemon has not stopped", lock_file(config.host.daemon_lock(), 2min)));
}

struct ConsoleArguments {
  std::size_t port = 0;
  bool logout = false;
  bool json = false;
};

Result<int> run_console(const ConsoleArguments& arguments) {
  if (arguments.logout) return finish(ask_daemon({"DELETE", {"logins"}}));
  Json body = Json::object();
  if (arguments.port != 0) body["port"] = arguments.port;
  return print_item(TRY(ask_daemon({"POST", {"logins"}, {}, body})), arguments.json, "url");
}

struct EventArguments {
  bool follow = false;
  bool json = false;
};

Result<int> run_events(const EventArguments& arguments) {
  const auto show = [&](const Json& event) {
    if (arguments.json) return print(api::to_text(event));
    return print(printable(fmt::format("{} {} {} {} {} {}\n", plain(event.at("time")),
                                       plain(event.at("type")), event.at("ok") ? "ok" : "failed",
                                       event.value("sandbox", "-"), event.value("snapshot", "-"),
                                       plain(event.at("detail")))));
  };
  return finish(
      TRY(Client::connect())
          .follow({"GET", {"events"}, {{"follow", arguments.follow ? "true" : "false"}}}, show));
}

struct KeyArguments {
  std::string tenant = catalog::kOwner;
  bool metrics = false;
  bool json = false;
};

Result<int> create_key(const KeyArguments& arguments) {
  Json body = Json::object();
  if (arguments.tenant != catalog::kOwner) body["tenant"] = arguments.tenant;
  if (arguments.metrics) body["metrics"] = true;
  return print_item(TRY(ask_daemon({"POST", {"keys"}, {}, body})), arguments.json, "key");
}

Result<int> list_keys(const Target& arguments) {
  return print_all({"keys"}, arguments.json, {"id", "tenant", "metrics", "created_at"});
}

void declare_key(const Subcommand& unclone) {
  const Subcommand group = unclone.add_group("key", "Make, list and remove API keys");
  const Subcommand create = group.add(
      "create", "Make a key, and print it; it cannot be shown again", "key create --tenant acme");
  KeyArguments& made = create.runs(create_key);
  create.text("--tenant", made.tenant, "Whose key it is");
  create.flag("--metrics", made.metrics, "A key that reads the host's metrics, and nothing else");
  create.flag("--json", made.json, "Print JSON");

  const Subcommand ls = group.add("ls", "List the keys' IDs", "key ls");
  ls.flag("--json", ls.runs(list_keys).json, "Print JSON");

  const Subcommand rm = group.add("rm", "Remove keys, and end their streams, tokens and logins",
                                  "key rm key_0123456789abcdef");
  rm.list("ids", deletes_from(rm, "keys").ids, "The keys' IDs");
}

}  // namespace

void declare_daemon(const Subcommand& unclone) {
  const Subcommand serve = unclone.add("serve", "Run the daemon", "serve --listen 8080");
  ServeArguments& served = serve.runs(run_serve);
  serve.text("--config", served.config, "A TOML file, instead of config.toml in the home");
  serve.flag("--detached", served.detached,
             "Log to daemon.log in the home, and close standard error once serving");
  for (const config::Option& option : config::all_options()) {
    std::string flag = fmt::format("--{}", option.name);
    std::ranges::replace(flag, '_', '-');
    serve.text(flag, served.options[std::string(option.name)], std::string(option.help));
  }

  const Subcommand shutdown =
      unclone.add("shutdown", "Stop the daemon; its sandboxes run on", "shutdown");
  shutdown.flag("--park", shutdown.runs(run_shutdown).park,
                "Park them first, so that they survive a reboot");

  const Subcommand console = unclone.add(
      "console", "Print a link that logs in to the web console, once", "console --port 8080");
  ConsoleArguments& opened = console.runs(run_console);
  console.number("--port", opened.port, 0, 65535,
                 "The port on loopback, if the daemon does not listen yet; 0 is any");
  console.flag("--logout", opened.logout, "End all logins that you have made");
  console.flag("--json", opened.json, "Print JSON");

  const Subcommand events = unclone.add(
      "events", "Show captures, restores, renewals and policy decisions", "events --follow");
  EventArguments& shown = events.runs(run_events);
  events.flag("-f,--follow", shown.follow, "Wait for more");
  events.flag("--json", shown.json, "Print a JSON object a line");
  declare_key(unclone);
}

}  // namespace unclone::cli
