// unclone run, exec, ps, attach and kill
#include <unistd.h>

#include <condition_variable>
#include <thread>

#include "base/io/wait.h"
#include "cli/attachment.h"
#include "cli/commands.h"
#include "cli/creation.h"
#include "cli/handover.h"
#include "cli/listing.h"

namespace unclone::cli {
namespace {

struct ExecArguments {
  void declare(const Subcommand& command) {
    command.command_line(words);
    command.flag("-i,--interactive", interactive, "Pass on input even from a terminal");
    command.flag("-n,--no-input", no_input, "Pass on no input, not even from a pipe or file");
    command.flag("-t,--tty", terminal, "Give the command a terminal");
    command.text("-u,--user", user, "Run as this user instead of the template's");
    command.text("-w,--cwd", directory, "Run in this folder instead of the user's home");
    command.text("--timeout", timeout, "Kill it after this long, and exit with 124");
    command.list("-e,--env", environment, "NAME=VALUE, or NAME to pass on ours");
    command.list("--secret-env", secret_environment,
                 "VARIABLE=SECRET, to pass one of the sandbox's secrets");
  }

  bool passes_input() const {
    return !no_input && (interactive || (!detach && ::isatty(STDIN_FILENO) == 0));
  }

  Result<Json> to_body() const {
    Json body = {{"command", words}, {"user", user}, {"cwd", directory}, {"stdin", passes_input()}};
    body["env"] = TRY(environment_object(environment));
    for (const std::string& entry : secret_environment) {
      body["secret_env"][entry.substr(0, entry.find('='))] = entry.substr(entry.find('=') + 1);
    }
    if (!timeout.empty()) body["timeout_seconds"] = TRY(seconds_in("--timeout", timeout));
    if (terminal) body["terminal"] = terminal_size();
    return body;
  }

  std::string id;
  std::vector<std::string> words;
  bool interactive = false;
  bool no_input = false;
  bool terminal = false;
  bool detach = false;
  std::string user;
  std::string directory;
  std::string timeout;
  std::vector<std::string> environment;
  std::vector<std::string> secret_environment;
};

Result<int> execute(const Client& client, const std::string& id, const ExecArguments& arguments,
                    const Json& body) {
  if (arguments.detach)
    return print_item(TRY(client.call({"POST", {"sandboxes", id, "processes"}, {}, body})), false);
  return attach(client, {id,
                         {"POST", {"sandboxes", id, "exec"}, {}, body},
                         arguments.passes_input(),
                         arguments.terminal,
                         true});
}

Result<int> run_exec(const ExecArguments& arguments) {
  const Json body = TRY(arguments.to_body());
  const Client client = TRY(Client::connect());
  return execute(client, TRY(whole_sandbox_id(client, arguments.id)), arguments, body);
}

struct RunArguments {
  CreateArguments sandbox;
  ExecArguments command;
};

/// The sandbox has a short time to live, so that it goes even if we are killed.
constexpr std::chrono::seconds kRunTtl = 120s;

void extend_ttl(const std::stop_token& stop, const Client& client, const std::string& id) {
  std::mutex mutex;
  std::condition_variable_any never;
  std::unique_lock lock(mutex);
  while (!never.wait_for(lock, stop, kRunTtl / 4, [&] { return stop.stop_requested(); })) {
    best_effort(
        client.call({"POST", {"sandboxes", id, "ttl"}, {}, {{"ttl_seconds", kRunTtl.count()}}}));
  }
}

Result<int> run_once(const RunArguments& arguments) {
  const Json body = TRY(arguments.command.to_body());
  const Client client = TRY(Client::connect());
  CreateArguments expiring = arguments.sandbox;
  expiring.options.ttl = std::to_string(kRunTtl.count());
  const std::string id = TRY(create_sandbox(client, expiring)).at("id");
  Result<int> status = check_interrupted().and_then([&] {
    const std::jthread extender(extend_ttl, client.another(), id);
    return execute(client, id, arguments.command, body);
  });
  remove_unwanted(client, id);
  return status;
}

std::string describe_exit(const Json& end) {
  if (end.is_null()) return "-";
  const std::string status = plain(end.at("status"));
  if (end.value("out_of_memory", false)) return status + " (out of memory)";
  if (end.at("timed_out")) return status + " (timed out)";
  return end.at("signal").is_null()
             ? status
             : fmt::format("{} (signal {})", status, plain(end.at("signal")));
}

Result<int> run_ps(const Target& arguments) {
  const ApiCall call{"GET", {"sandboxes", arguments.id, "processes"}};
  Json processes = TRY(TRY(Client::connect()).list(call));
  if (arguments.json) return print_json(processes);
  for (Json& process : processes) process["exit"] = describe_exit(process.at("exit"));
  return print_list(processes, false, {"id", "pid", "user", "exit", "command"});
}

struct ProcessArguments {
  void declare(const Subcommand& command) {
    command.sandbox(id);
    command.text("process", process, "The process's ID, as 'unclone ps' shows it");
  }

  std::string id;
  std::string process;
  std::string signal = "TERM";
  bool interactive = false;
  bool terminal = false;
};

Result<int> run_attach(const ProcessArguments& arguments) {
  const Client client = TRY(Client::connect());
  const std::string id = TRY(whole_sandbox_id(client, arguments.id));
  return attach(client, {id,
                         {"GET", {"sandboxes", id, "processes", arguments.process, "output"}},
                         arguments.interactive,
                         arguments.terminal,
                         false});
}

Result<int> run_kill(const ProcessArguments& arguments) {
  return finish(ask_daemon({"POST",
                            {"sandboxes", arguments.id, "processes", arguments.process, "signal"},
                            {},
                            {{"signal", arguments.signal}}}));
}

}  // namespace

void declare_processes(const Subcommand& unclone) {
  const Subcommand run = unclone.add("run", "Run one command in a new sandbox, and remove it",
                                     "run base -- python3 -c 'print(6 * 7)'");
  RunArguments& once = run.runs(run_once);
  once.sandbox.declare_origin(run);
  once.sandbox.options.declare_start(run);
  once.command.declare(run);

  const Subcommand exec = unclone.add("exec", "Run a command in a sandbox", "exec -it $ID -- bash");
  ExecArguments& command = exec.runs(run_exec);
  exec.sandbox(command.id);
  command.declare(exec);
  exec.flag("-d,--detach", command.detach, "Leave it in the background, and print its ID");

  const Subcommand ps =
      unclone.add("ps", "List the commands that run in a sandbox, or lately did", "ps $ID");
  Target& listed = ps.runs(run_ps);
  ps.sandbox(listed.id);
  ps.flag("--json", listed.json, "Print JSON");

  const Subcommand attach =
      unclone.add("attach", "Follow a command's output until it ends", "attach $ID 1");
  ProcessArguments& followed = attach.runs(run_attach);
  followed.declare(attach);
  attach.flag("-i,--interactive", followed.interactive, "Pass on input");
  attach.flag("-t,--tty", followed.terminal, "The command has a terminal");

  const Subcommand kill =
      unclone.add("kill", "Send a signal to a command", "kill $ID 1 --signal KILL");
  ProcessArguments& killed = kill.runs(run_kill);
  killed.declare(kill);
  kill.text("-s,--signal", killed.signal, "A name or a number");
}

}  // namespace unclone::cli
