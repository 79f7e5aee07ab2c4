#include "oci/host_settings.h"

#include <unistd.h>

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/io/file.h"
#include "base/process/environment.h"
#include "base/text/base64.h"
#include "base/text/text.h"
#include "base/text/toml_table.h"
#include "jail/tool.h"

namespace unclone::oci {
namespace {

/// The name by which the list of helpers means the files of logins.
constexpr std::string_view kLoginFiles = "containers-auth.json";

Path users_home() {
  return variable("HOME").value_or("/nonexistent");
}

/// Of "https://HOST/PATH", or any part of that.
std::string host_in(std::string_view place) {
  if (const std::size_t end = place.find("://"); end != std::string_view::npos)
    place.remove_prefix(end + 3);
  const std::string host = to_lower(place.substr(0, place.find('/')));
  return host == "index.docker.io" || host == "registry-1.docker.io" ? "docker.io" : host;
}

/// Later ones override earlier ones.
std::vector<Path> registries_files() {
  const Path own = users_container_settings();
  std::vector<Path> files = {own / "registries.conf"};
  if (!path_exists(files.front())) {
    files = jail::files_in("/etc/containers/registries.conf.d");
    files.insert(files.begin(), "/etc/containers/registries.conf");
  }
  std::ranges::copy(jail::files_in(own / "registries.conf.d"), std::back_inserter(files));
  std::erase_if(files, [](const Path& file) { return file.extension() != ".conf"; });
  return files;
}

Result<void> read_registries_file(const Path& file, HostSettings& settings) {
  const TomlTable table = TRY(TomlTable::parse(TRY(read_toml_file(file)), file));
  std::vector<std::string> helpers;
  TRY(table.read_list("credential-helpers", helpers,
                      [](std::string_view name) { return Result<std::string>(name); }));
  if (!helpers.empty()) settings.credential_helpers = std::move(helpers);
  const std::string host = settings.hosts.front();
  for (const TomlTable& registry : TRY(table.tables("registry"))) {
    std::string prefix;
    for (const char* key : {"location", "prefix"}) TRY(registry.read(key, prefix));
    if (prefix.starts_with('*') ? !host.ends_with(prefix.substr(1)) : host_in(prefix) != host)
      continue;
    std::vector<TomlTable> places = TRY(registry.tables("mirror"));
    places.push_back(registry);
    for (const TomlTable& place : places) {
      std::string location;
      TRY(place.read("location", location));
      if (!location.empty() && std::ranges::count(settings.hosts, host_in(location)) == 0)
        settings.hosts.push_back(host_in(location));
    }
  }
  return {};
}

/// Earlier ones win.
std::vector<Path> login_files() {
  const std::optional<std::string> runtime = variable("XDG_RUNTIME_DIR");
  const std::string first = runtime ? *runtime + "/containers/auth.json"
                                    : fmt::format("/run/containers/{}/auth.json", ::getuid());
  return {
      variable("REGISTRY_AUTH_FILE").value_or(first),
      Path(variable("XDG_CONFIG_HOME").value_or(users_home() / ".config")) / "containers/auth.json",
      Path(variable("DOCKER_CONFIG").value_or(users_home() / ".docker")) / "config.json"};
}

/// Empty unless it is an object with text under that key.
std::string text_under(const nlohmann::json& object, const std::string& key) {
  const auto found = object.find(key);
  return found != object.end() && found->is_string() ? found->get<std::string>() : "";
}

Result<void> ask_helper(const std::string& name, const std::string& host, nlohmann::json& logins) {
  const std::string program = "docker-credential-" + name;
  Pipe question = TRY(Pipe::create());
  TRY(std::exchange(question.write_end, Fd()).write_all(host));
  const Result<std::string> printed = run_tool(
      {.arguments = {program, "get"}, .descriptors = {{0, question.read_end.get()}}}, 2min);
  if (!printed && printed.error().message.find("credentials not found") != std::string::npos)
    return {};
  const auto answer = nlohmann::json::parse(printed.value_or(""), nullptr, false);
  if (!answer.is_object()) {
    // Its own words are not repeated, as they may hold a password.
    return fail(Fault::failed, "the host's {} gave no login for {}; try it by hand", program, host);
  }
  const std::string user = text_under(answer, "Username");
  const std::string secret = text_under(answer, "Secret");
  if (user == "<token>") {
    logins[host] = {{"auth", to_base64("token:")}, {"identitytoken", secret}};
  } else if (!secret.empty()) {
    logins[host] = {{"auth", to_base64(user + ":" + secret)}};
  }
  return {};
}

Result<void> look_in_files(const std::string& host, nlohmann::json& logins) {
  for (const Path& path : login_files()) {
    const auto file = nlohmann::json::parse(read_file(path).value_or(""), nullptr, false);
    if (!file.is_object()) continue;
    const std::string helper = text_under(file.value("credHelpers", nlohmann::json()), host);
    if (!helper.empty()) TRY(ask_helper(helper, host, logins));
    // A key may name a part of the registry, and skopeo picks the one that fits best.
    const nlohmann::json entries = file.value("auths", nlohmann::json::object());
    for (const auto& [key, entry] : entries.items()) {
      const std::string name = key.find("://") == std::string::npos ? key : host;
      if (host_in(key) == host && !text_under(entry, "auth").empty() && !logins.contains(name))
        logins[name] = entry;
    }
    if (logins.contains(host)) break;
  }
  return {};
}

}  // namespace

Path users_container_settings() {
  return users_home() / ".config/containers";
}

HostSettings HostSettings::for_registry(const std::string& host) {
  HostSettings settings{{host}, {std::string(kLoginFiles)}};
  // skopeo reports what is wrong with one.
  for (const Path& file : registries_files()) best_effort(read_registries_file(file, settings));
  return settings;
}

Result<Secret> HostSettings::logins() const {
  nlohmann::json found = nlohmann::json::object();
  for (const std::string& host : hosts) {
    for (const std::string& helper : credential_helpers) {
      if (found.contains(host)) break;
      TRY(helper == kLoginFiles ? look_in_files(host, found) : ask_helper(helper, host, found));
    }
  }
  std::string text = nlohmann::json{{"auths", std::move(found)}}.dump();
  return Secret::take(text);
}

}  // namespace unclone::oci
