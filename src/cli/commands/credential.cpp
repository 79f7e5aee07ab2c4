// unclone credential set, ls, rm, grant and revoke
#include "cli/commands.h"
#include "cli/listing.h"
#include "cli/secret_arguments.h"

namespace unclone::cli {
namespace {

constexpr const char* kCredentialsTenantHelp =
    "For the host's owner: the tenant whose credential it is";
constexpr const char* kSourceHelp = "@FILE or env:VARIABLE; @- is standard input";

struct CredentialArguments : Target {
  std::string name;
  std::string value;
  std::vector<std::string> hosts;
  std::vector<std::string> methods;
  std::vector<std::string> paths;
  std::vector<std::string> only_in;
  std::string variable;
  std::string header;
  std::string prefix;
  bool plain_http = false;
  std::string tenant;
  std::size_t budget = 0;
};

Result<int> run_credential_set(const CredentialArguments& arguments) {
  if (arguments.value.empty()) return fail(Fault::invalid, "give --value {}", kSourceHelp);
  Json body = {{"value", TRY(about("--value", read_credential_source(arguments.value)))},
               {"plain_http", arguments.plain_http}};
  const auto add = [&](const char* field, const auto& given) {
    if (!given.empty()) body[field] = given;
  };
  add("hosts", arguments.hosts);
  add("methods", arguments.methods);
  add("paths", arguments.paths);
  add("only_in", arguments.only_in);
  add("env", arguments.variable);
  add("header", arguments.header);
  add("prefix", arguments.prefix);
  const ApiCall call{"PUT", {"credentials", arguments.name}, {{"tenant", arguments.tenant}}, body};
  return print_item(TRY(ask_daemon(call)), arguments.json, "placeholder");
}

Result<int> run_credential_ls(const Target& arguments) {
  if (arguments.id.empty()) {
    return print_all({"credentials"}, arguments.json,
                     {"name", "tenant", "hosts", "methods", "paths", "only_in", "env", "header",
                      "version", "updated_at"});
  }
  return print_all({"sandboxes", arguments.id, "credentials"}, arguments.json,
                   {"name", "granted", "own_value", "requests", "budget", "last_used_at"});
}

Result<int> run_grant(const CredentialArguments& arguments) {
  Json body = Json::object();
  if (!arguments.value.empty())
    body["value"] = TRY(about("--value", read_credential_source(arguments.value)));
  if (arguments.budget != 0) body["budget"] = arguments.budget;
  return finish(
      ask_daemon({"PUT", {"sandboxes", arguments.id, "credentials", arguments.name}, {}, body}));
}

Result<int> run_revoke(const CredentialArguments& arguments) {
  return finish(ask_daemon({"DELETE", {"sandboxes", arguments.id, "credentials", arguments.name}}));
}

void declare_credential_set(const Subcommand& group) {
  const Subcommand set =
      group.add("set", "Store a credential, or give it a new value; print its placeholder",
                "credential set openai --host api.openai.com --env OPENAI_API_KEY --value "
                "env:OPENAI_API_KEY");
  CredentialArguments& given = set.runs(run_credential_set);
  set.text("name", given.name, "What sandboxes are granted it by");
  set.text("--value", given.value, kSourceHelp);
  set.list("--host", given.hosts,
           "A name, *.DOMAIN or an address that it goes to, with or without :PORT");
  set.text("--env", given.variable, "The variable that holds its placeholder in a sandbox");
  set.list("--method", given.methods, "Only with these methods");
  set.list("--path", given.paths, "Only below these paths");
  set.list("--only-in", given.only_in, "Only in these headers and parameters");
  set.text("--header", given.header, "Set this header in each request, with no placeholder");
  set.text("--prefix", given.prefix, "What that header has before the value, such as 'Bearer '");
  set.flag("--plain-http", given.plain_http, "Send it without TLS too");
  set.text("--tenant", given.tenant, kCredentialsTenantHelp);
  set.flag("--json", given.json, "Print JSON");
}

}  // namespace

void declare_credential(const Subcommand& unclone) {
  const Subcommand group =
      unclone.add_group("credential", "Keep keys that the host adds to sandboxes' requests");
  declare_credential_set(group);

  const Subcommand ls = group.add("ls", "List credentials, or one sandbox's with their uses",
                                  "credential ls --sandbox $ID");
  Target& listed = ls.runs(run_credential_ls);
  ls.text("--sandbox", listed.id, "The sandbox").refers_to(Referent::sandbox);
  ls.flag("--json", listed.json, "Print JSON");

  const Subcommand rm =
      group.add("rm", "Remove credentials, from every sandbox too", "credential rm openai");
  Targets& removed = deletes_from(rm, "credentials");
  rm.list("names", removed.ids, "The credentials");
  rm.text("--tenant", removed.tenant, kCredentialsTenantHelp);

  const auto on_sandbox = [](const Subcommand& command, auto run) -> CredentialArguments& {
    CredentialArguments& arguments = command.runs(run);
    command.sandbox(arguments.id);
    command.text("name", arguments.name, "The credential");
    return arguments;
  };
  const Subcommand grant =
      group.add("grant", "Let a sandbox use a credential, or change its value or budget",
                "credential grant $ID openai --budget 500");
  CredentialArguments& granted = on_sandbox(grant, run_grant);
  grant.text("--value", granted.value, fmt::format("A value of its own: {}", kSourceHelp));
  grant.number("--budget", granted.budget, 1, 1'000'000'000, "The most requests from now on");
  on_sandbox(
      group.add("revoke", "Take a credential from one sandbox", "credential revoke $ID openai"),
      run_revoke);
}

}  // namespace unclone::cli
