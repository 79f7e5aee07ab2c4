// unclone secret set, ls and rm
#include "cli/commands.h"
#include "cli/listing.h"
#include "cli/secret_arguments.h"

namespace unclone::cli {
namespace {

struct SecretCall : Target {
  SecretArguments secrets;
  std::vector<std::string> names;
};

Result<int> set_secrets(const SecretCall& arguments) {
  const Json secrets = TRY(arguments.secrets.to_json());
  const Client client = TRY(Client::connect());
  for (const auto& secret : secrets.items()) {
    TRY(client.call(
        {"PUT", {"sandboxes", arguments.id, "secrets", secret.key()}, {}, secret.value()}));
  }
  return kSuccess;
}

Result<int> list_secrets(const SecretCall& arguments) {
  const Json sandbox = TRY(ask_daemon({"GET", {"sandboxes", arguments.id}}));
  Json items = Json::array();
  for (const Json& name : sandbox.at("secrets")) items.push_back({{"id", name}});
  return print_list(items, arguments.json, {"id"});
}

Result<int> withdraw_secrets(const SecretCall& arguments) {
  const Client client = TRY(Client::connect());
  for (const std::string& name : arguments.names) {
    TRY(client.call({"DELETE", {"sandboxes", arguments.id, "secrets", name}}));
  }
  return kSuccess;
}

}  // namespace

void declare_secret(const Subcommand& unclone) {
  const Subcommand group =
      unclone.add_group("secret", "Give, list and withdraw a sandbox's secrets");
  const auto on_sandbox = [](const Subcommand& command, auto run) -> SecretCall& {
    SecretCall& arguments = command.runs(run);
    command.sandbox(arguments.id);
    return arguments;
  };
  const Subcommand set =
      group.add("set", "Add or replace secrets", "secret set $ID token=@token.txt");
  on_sandbox(set, set_secrets).secrets.declare(set, "secrets");
  const Subcommand ls = group.add("ls", "List the names of a sandbox's secrets", "secret ls $ID");
  ls.flag("--json", on_sandbox(ls, list_secrets).json, "Print JSON");
  const Subcommand rm = group.add("rm", "Withdraw secrets", "secret rm $ID token");
  rm.list("names", on_sandbox(rm, withdraw_secrets).names, "The secrets");
}

}  // namespace unclone::cli
