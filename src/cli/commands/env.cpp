// unclone env
#include "base/process/environment.h"
#include "base/text/text.h"
#include "catalog/access/keys.h"
#include "catalog/templates.h"
#include "cli/commands.h"
#include "cli/listing.h"
#include "cli/terminal.h"

namespace unclone::cli {
namespace {

struct EnvArguments {
  std::string tenant;
  bool json = false;
};

std::string single_quoted(std::string_view text) {
  std::string quoted = "'";
  for (const char letter : text)
    quoted += letter == '\'' ? std::string(R"('\'')") : std::string(1, letter);
  return quoted + '\'';
}

/// One that listens on all addresses is reached on loopback.
std::string url_for_clients(const Client& client, std::string listener) {
  if (!client.is_local()) {
    const std::string url = variable("UNCLONE_URL").value_or("");
    return url.substr(0, url.find_last_not_of('/') + 1);
  }
  for (const std::string_view any : {"//0.0.0.0:", "//[::]:"}) {
    if (const std::size_t at = listener.find(any); at != std::string::npos)
      listener.replace(at, any.size(), "//localhost:");
  }
  return listener;
}

/// The caller's own, or else a new one: the daemon keeps none that it could tell again.
Result<std::string> key_for_sdks(const Client& client, const std::string& tenant) {
  std::string key(trim(variable("UNCLONE_API_KEY").value_or("")));
  if (!key.empty() && !tenant.empty())
    return fail(Fault::invalid, "--tenant is for a new key, but UNCLONE_API_KEY gives one");
  if (key.empty()) {
    const Json made = TRY(client.call(
        {"POST", {"keys"}, {}, {{"tenant", tenant.empty() ? catalog::kOwner : tenant}}}));
    complain(fmt::format("made a key; 'unclone key rm {}' withdraws it", plain(made.at("id"))));
    key = plain(made.at("key"));
  }
  if (key.starts_with(catalog::kKeyPrefix))
    key.replace(0, catalog::kKeyPrefix.size(), catalog::kE2bKeyPrefix);
  return key;
}

Result<int> run_env(const EnvArguments& arguments) {
  const Client client = TRY(Client::connect());
  const Json listener = TRY(client.call({"GET", {"listener"}}));
  const std::string url = url_for_clients(client, plain(listener.at("url")));
  const std::string key = TRY(key_for_sdks(client, arguments.tenant));
  const Json variables = {{"E2B_API_URL", url},
                          {"E2B_SANDBOX_URL", url},
                          {"E2B_VOLUME_API_URL", url},
                          {"E2B_DOMAIN", plain(listener.at("port_domain"))},
                          {"E2B_API_KEY", key}};
  std::string lines;
  for (const auto& entry : variables.items())
    lines +=
        fmt::format("export {}={}\n", entry.key(), single_quoted(printable(plain(entry.value()))));
  return finish(print(arguments.json ? api::to_text(variables, 2) : lines));
}

}  // namespace

void declare_env(const Subcommand& unclone) {
  const Subcommand env = unclone.add(
      "env", "Print the variables that point E2B's SDKs here, with a key", "env --tenant acme");
  EnvArguments& arguments = env.runs(run_env);
  env.text("--tenant", arguments.tenant, "Whose the new key is");
  env.flag("--json", arguments.json, "Print JSON");
}

}  // namespace unclone::cli
