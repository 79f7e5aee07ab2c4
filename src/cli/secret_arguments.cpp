#include "cli/secret_arguments.h"

#include <map>

#include "base/io/file.h"
#include "base/process/environment.h"
#include "base/text/base64.h"
#include "base/text/text.h"
#include "scan/issued/issued.h"
#include "service/state/vault.h"

namespace unclone::cli {
namespace {

constexpr std::string_view kNumber = "{n}";
constexpr const char* kForms = "NAME=@FILE, NAME=env:VARIABLE, NAME=random or NAME=inherit";

Result<std::string> read_source(const std::string& source) {
  if (source.starts_with("env:")) {
    if (std::optional<std::string> value = variable(source.substr(4).c_str())) return *value;
    return fail(Fault::invalid, "its variable is not set");
  }
  Result<std::string> value =
      read_file(source == "@-" ? "/dev/stdin" : source.substr(1), service::kLargestSecret);
  if (!value) value.error().fault = Fault::invalid;
  return value;
}

Result<std::string> from_dockers_form(const std::string& entry) {
  const std::string_view rest = std::string_view(entry).substr(entry.find('=') + 1);
  if (rest.starts_with('@') || rest.starts_with("env:")) return entry;
  std::map<std::string, std::string> fields;
  for (const std::string_view field : split(entry, ',')) {
    const std::string key = to_lower(field.substr(0, field.find('=')));
    fields[key == "source" ? "src" : key] = field.substr(std::min(key.size() + 1, field.size()));
  }
  const auto take = [&](const char* key) {
    const auto field = fields.extract(key);
    return field ? field.mapped() : std::string();
  };
  const std::string id = take("id");
  const std::string type = take("type");
  const std::string name = take("env");
  const std::string source = take("src");
  // The message quotes nothing, as a value may have been given by mistake.
  if (id.empty() || !fields.empty() || (!type.empty() && type != "file" && type != "env")) {
    return fail(Fault::invalid,
                "a secret is given as NAME=@FILE, NAME=env:VARIABLE, id=NAME,src=FILE or "
                "id=NAME,env=VARIABLE: others can read a command line");
  }
  if (!name.empty()) return fmt::format("{}=env:{}", id, name);
  const bool is_variable =
      type == "env" || (type.empty() && source.empty() && variable(id.c_str()));
  return fmt::format("{}={}{}", id, is_variable ? "env:" : "@", source.empty() ? id : source);
}

}  // namespace

Result<SecretArguments> SecretArguments::with_dockers_forms() const {
  SecretArguments converted = *this;
  for (std::string& entry : converted.entries) entry = TRY(from_dockers_form(entry));
  return converted;
}

void SecretArguments::declare(const Subcommand& command, const std::string& name) {
  command.list(name, entries, std::string(kForms) + "; @- is standard input");
  command.text("--secret-owner", owner, "Who owns these files in /run/secrets, instead of root");
  command.text("--secret-mode", mode, "Their mode, instead of 0400");
}

Result<Json> SecretArguments::to_json(const std::string& number) const {
  Json secrets = Json::object();
  for (const std::string& entry : entries) {
    const std::size_t equals = entry.find('=');
    const std::string name = entry.substr(0, equals);
    std::string source = equals == std::string::npos ? "" : entry.substr(equals + 1);
    if (const std::size_t at = source.find(kNumber); at != std::string::npos) {
      source.replace(at, kNumber.size(), number);
    }
    Json secret;
    if (source == "random") {
      secret["generate"] = 32;
    } else if (source == "inherit") {
      secret["inherit"] = true;
    } else if (source.starts_with('@') || source.starts_with("env:")) {
      secret["value_base64"] = to_base64(TRY(about("the secret " + name, read_source(source))));
    } else {
      return fail(Fault::invalid, "a secret is given as {}: others can read a command line",
                  kForms);
    }
    if (!owner.empty()) secret["owner"] = owner;
    if (!mode.empty()) secret["mode"] = mode;
    secrets[name] = std::move(secret);
  }
  return secrets;
}

SecretArguments SecretArguments::take_numbered() {
  SecretArguments numbered{{}, owner, mode};
  for (std::string& entry : std::exchange(entries, {})) {
    (entry.find(kNumber) == std::string::npos ? entries : numbered.entries)
        .push_back(std::move(entry));
  }
  return numbered;
}

Result<std::string> read_credential_source(const std::string& source) {
  if (!source.starts_with('@') && !source.starts_with("env:"))
    return fail(Fault::invalid,
                "a value is given as @FILE or env:VARIABLE: others can read a command line");
  return std::string(scan::read_as_text(TRY(read_source(source))).reveal());
}

void GrantArguments::declare(const Subcommand& command) {
  command.list("--credential", entries,
               "NAME; or with a value of its own, NAME=@FILE or NAME=env:VARIABLE");
  command.number("--budget", budget, 1, 1'000'000'000,
                 "The most requests with each of those credentials");
}

Result<Json> GrantArguments::to_json(const std::string& number) const {
  if (budget != 0 && entries.empty())
    return fail(Fault::invalid, "--budget goes with --credential");
  Json grants = Json::array();
  for (std::string entry : entries) {
    const std::size_t at = entry.find(kNumber);
    if ((at == std::string::npos) != number.empty()) continue;
    if (!number.empty()) entry.replace(at, kNumber.size(), number);
    const std::size_t equals = entry.find('=');
    Json grant = {{"name", entry.substr(0, equals)}};
    if (equals != std::string::npos)
      grant["value"] = TRY(about("--credential", read_credential_source(entry.substr(equals + 1))));
    if (budget != 0) grant["budget"] = budget;
    grants.push_back(std::move(grant));
  }
  return grants;
}

}  // namespace unclone::cli
