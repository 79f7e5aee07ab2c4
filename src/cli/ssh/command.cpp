// unclone ssh
#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "base/process/environment.h"
#include "base/text/text.h"
#include "cli/attachment.h"
#include "cli/commands.h"
#include "cli/ssh/guest_server.h"
#include "cli/ssh/login_agent.h"
#include "cli/ssh/settings.h"
#include "cli/terminal.h"

namespace unclone::cli {
namespace ssh {
namespace {

struct Arguments {
  std::string id;
  std::vector<std::string> command;
  std::string user = "root";
  std::vector<std::string> options;
  bool terminal = false;
  bool config = false;
  bool proxy = false;
  bool host_key = false;
};

Result<int> carry_connection(const std::string& host) {
  // Ctrl-C is for ssh or sftp to handle, and they hang up when they want to.
  std::ignore = std::signal(SIGINT, SIG_IGN);
  // The input goes on in one call for each read.
  ::fcntl(STDIN_FILENO, F_SETPIPE_SZ, 1 << 20);
  const std::string sandbox = TRY(sandbox_of(host));
  const Client client = TRY(Client::connect());
  const LoginAgent agent = TRY(LoginAgent::start(host));
  const Result<int> status = attach(client, {.sandbox = sandbox,
                                             .output = start_server(sandbox, agent.public_key()),
                                             .pass_input = true,
                                             .pass_signals = true});
  // ssh ends every proxy with SIGHUP.
  return !status && status.error().fault == Fault::interrupted ? kSuccess : status;
}

Result<int> print_known_host(const std::string& host) {
  const std::string sandbox = TRY(sandbox_of(host));
  const std::string key = TRY(read_host_key(TRY(Client::connect()), sandbox));
  return finish(print(fmt::format("{} {}\n", to_lower(host), key)));
}

/// One word is a line for the shell. Several are quoted, as ssh would only join them.
std::string remote_command(std::vector<std::string> words) {
  if (words.size() > 1) std::ranges::transform(words, words.begin(), shell_word);
  return join(words, " ");
}

Result<int> become_ssh(const Arguments& arguments) {
  const std::size_t at = arguments.id.find('@');
  const std::string user = at == std::string::npos ? arguments.user : arguments.id.substr(0, at);
  const std::string sandbox = TRY(sandbox_of(arguments.id.substr(at + 1)));
  const std::string id = TRY(ask_daemon({"GET", {"sandboxes", sandbox}})).at("id");
  // The user's own settings are not read, as they may forward an agent or offer other keys.
  std::vector<std::string> words = {"ssh", "-F", "/dev/null", "-l", user};
  if (arguments.terminal) words.emplace_back("-tt");
  for (const std::string& option : arguments.options) words.push_back("-o" + option);
  for (const std::string& setting : TRY(client_settings())) words.push_back("-o" + setting);
  words.insert(words.end(), {"--", id + std::string(kHostSuffix)});
  if (std::string line = remote_command(arguments.command); !line.empty())
    words.push_back(std::move(line));
  ::execvp("ssh", to_pointers(words).data());
  return fail_errno("run ssh, which is in the package openssh-client");
}

Result<int> run_ssh(const Arguments& arguments) {
  if (arguments.config) return finish(print(TRY(config_block())));
  if (arguments.id.empty()) return fail(Fault::invalid, "name a sandbox; see --help");
  if (arguments.proxy) return carry_connection(arguments.id);
  return arguments.host_key ? print_known_host(arguments.id) : become_ssh(arguments);
}

}  // namespace
}  // namespace ssh

void declare_ssh(const Subcommand& unclone) {
  const Subcommand command =
      unclone.add("ssh", "Log in to a sandbox, or set up ssh for scp, rsync and editors",
                  "ssh $ID -- uname -a");
  ssh::Arguments& arguments = command.runs(ssh::run_ssh);
  command.sandbox(arguments.id).optional();
  command.list("command", arguments.command, "A command instead of a shell, after --").optional();
  command.text("-u,--user", arguments.user, "Log in as this user");
  command.flag("-t,--tty", arguments.terminal, "Give the command a terminal");
  command.list("-o,--option", arguments.options,
               "A setting of ssh, such as 'LocalForward 8080 localhost:80'");
  command.flag("--config", arguments.config, "Only print the block for ~/.ssh/config");
  command.flag("--proxy", arguments.proxy, "Act as that block's ProxyCommand");
  command.flag("--host-key", arguments.host_key, "Act as that block's KnownHostsCommand");
}

}  // namespace unclone::cli
