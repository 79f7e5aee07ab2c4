#include "cli/secret_arguments.h"

#include "base/io/file.h"
#include "base/process/environment.h"
#include "base/text/base64.h"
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

}  // namespace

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

}  // namespace unclone::cli
