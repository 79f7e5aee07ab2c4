#include "cli/ssh/settings.h"

#include <unistd.h>

#include <algorithm>

#include <boost/algorithm/string/replace.hpp>

#include "base/process/environment.h"
#include "base/text/text.h"

namespace unclone::cli::ssh {
namespace {

/// Letters, digits and those `signs`.
bool has_only_plain(std::string_view text, std::string_view signs) {
  return !text.empty() && std::ranges::all_of(text, [&](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           signs.find(letter) != std::string_view::npos;
  });
}

/// A shell splits ProxyCommand, and ssh itself splits KnownHostsCommand. This suits both.
Result<std::string> setting_word(const std::string& text) {
  if (text.find_first_of("\\\t\r\n") != std::string::npos || text.find("${") != std::string::npos) {
    return fail(Fault::invalid,
                "ssh's settings cannot hold '{}': it has a backslash, '${{', a tab or a line break",
                printable(text));
  }
  return boost::replace_all_copy(shell_word(text), "%", "%%");
}

Result<std::vector<std::string>> settings_with(std::vector<std::string> variables) {
  std::error_code error;
  variables.push_back(std::filesystem::read_symlink("/proc/self/exe", error));
  // With env first, ssh treats the program's path as it does any other word.
  std::string program = "/usr/bin/env";
  for (const std::string& word : variables) program += ' ' + TRY(setting_word(word));
  return std::vector<std::string>{
      "User root",
      fmt::format("ProxyCommand {} ssh --proxy '%n'", program),
      fmt::format("KnownHostsCommand {} ssh --host-key '%n'", program),
      "HostKeyAlgorithms ssh-ed25519",
      "StrictHostKeyChecking yes",
      "UserKnownHostsFile /dev/null",
      "GlobalKnownHostsFile /dev/null",
      "UpdateHostKeys no",
      fmt::format("IdentityAgent {}/%n", agents_folder()),
      "IdentityFile none",
      "IdentitiesOnly no",
      "PreferredAuthentications publickey",
      "ForwardAgent no",
      "ForwardX11 no",
  };
}

}  // namespace

Result<std::string> sandbox_of(std::string_view host) {
  if (host.ends_with(kHostSuffix)) host.remove_suffix(kHostSuffix.size());
  if (has_only_plain(host, "_-.") && !host.starts_with('.')) return std::string(host);
  return fail(Fault::invalid, "'{}' is not a sandbox's name or ID", printable(host));
}

Path agents_folder() {
  // Not in the home, whose path may be too long for a socket's address.
  return fmt::format("/tmp/unclone-ssh-{}", ::geteuid());
}

Result<std::vector<std::string>> client_settings() {
  return settings_with({});
}

Result<std::string> config_block() {
  std::vector<std::string> variables;
  if (const auto url = variable("UNCLONE_URL")) variables.push_back("UNCLONE_URL=" + *url);
  for (const char* name : {"UNCLONE_HOME", "UNCLONE_CONFIG", "UNCLONE_CA_CERT"}) {
    std::error_code error;
    if (const auto path = variable(name))
      variables.push_back(fmt::format("{}={}", name, std::filesystem::absolute(*path, error)));
  }
  std::string block = fmt::format("Host *{}\n", kHostSuffix);
  for (const std::string& line : TRY(settings_with(variables)))
    block += fmt::format("  {}\n", line);
  return block;
}

std::string shell_word(std::string_view text) {
  if (has_only_plain(text, "_-./:")) return std::string(text);
  return fmt::format("'{}'", boost::replace_all_copy(std::string(text), "'", R"('"'"')"));
}

}  // namespace unclone::cli::ssh
