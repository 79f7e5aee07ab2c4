#include "jail/tool.h"

#include <unistd.h>

#include <algorithm>

#include "base/io/file.h"
#include "base/process/environment.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "jail/root.h"

namespace unclone::jail {
namespace {

constexpr Limits kToolLimits = {
    .cpu = 8000, .memory = 4 * kGiB, .threads = 1024, .file_size = 1024 * kGiB};

/// Not the whole of /etc, where a master key or a certificate's key may be.
constexpr std::string_view kSharedSettings =
    "alternatives ca-certificates crypto-policies debian_version dpkg fakechroot gai.conf group "
    "host.conf hostname hosts ld.so.cache ld.so.conf ld.so.conf.d nsswitch.conf passwd perl "
    "pki/ca-trust pki/tls/certs protocols resolv.conf services ssl/certs ssl/openssl.cnf";

constexpr std::string_view kNetworkVariables =
    "http_proxy https_proxy ftp_proxy all_proxy no_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY "
    "SSL_CERT_FILE SSL_CERT_DIR";

std::vector<Path> system_files() {
  std::vector<Path> files;
  for (const Path prefix : {"/", "/usr", "/usr/local"}) {
    for (const char* name : {"bin", "sbin", "lib", "lib64", "libexec", "share"})
      files.push_back(prefix / name);
  }
  for (const std::string_view name : split(kSharedSettings, ' '))
    files.push_back(Path("/etc") / name);
  return files;
}

void pass_network_settings(Command& command, Needs& needs) {
  for (const std::string_view name : split(kNetworkVariables, ' ')) {
    const std::optional<std::string> value = variable(std::string(name).c_str());
    if (!value) continue;
    command.environment.push_back(fmt::format("{}={}", name, *value));
    if (!name.starts_with("SSL_CERT")) continue;
    for (const Path place : split(*value, ':')) {
      if (place.is_absolute()) needs.installed.push_back(place);
    }
  }
}

Result<void> remove_all_but_plain(const Path& folder) {
  for (const std::string& name : TRY(list_folder(folder))) {
    std::error_code ignored;
    const auto status = std::filesystem::symlink_status(folder / name, ignored);
    if (is_regular_file(status)) continue;
    TRY(is_directory(status) ? remove_all_but_plain(folder / name) : remove_tree(folder / name));
  }
  return {};
}

/// Gives the command's program its full path, and has the cell show it.
Result<void> lend_program(Command& command, Needs& needs) {
  std::string& name = command.arguments.front();
  const std::optional<Path> program = find_program(name);
  if (!program) return fail(Fault::internal, "{} is not installed; run 'unclone doctor'", name);
  name = *program;
  if (std::ranges::count(needs.installed, program->parent_path()) == 0)
    std::ranges::copy(TRY(files_of_program(*program)), std::back_inserter(needs.installed));
  return {};
}

}  // namespace

Result<Cell> start_tool(Tool tool, const Settings& settings) {
  Command& command = tool.command;
  Needs needs{.folder = tool.folder,
              .installed = system_files(),
              .writable = {tool.folder},
              .devices = {"/dev/zero", "/dev/random"},
              .network = tool.network,
              .limits = kToolLimits,
              .freedom = tool.freedom};
  // Its arguments name the folder as we do, and it starts in the folder's real place.
  std::error_code ignored;
  if (Path real = std::filesystem::canonical(tool.folder, ignored); real != tool.folder)
    needs.writable.push_back(std::move(real));
  TRY(lend_program(command, needs));
  if (!tool.wrapper.empty()) {
    command.arguments.insert(command.arguments.begin(), tool.wrapper.begin(), tool.wrapper.end());
    TRY(lend_program(command, needs));
  }
  std::ranges::copy(tool.lent, std::back_inserter(needs.installed));

  const Path scratch = tool.freedom == Freedom::root_inside ? kScratchFolder : tool.folder;
  command.environment.insert(
      command.environment.end(),
      {"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
       fmt::format("HOME={}", tool.folder), fmt::format("TMPDIR={}", scratch)});
  if (tool.network == Network::host) pass_network_settings(command, needs);
  // The rate is for guests.
  return Cell::start(
      std::move(command), std::move(needs),
      {.first_id = settings.first_id, .allow_unconfined = settings.allow_unconfined});
}

Result<std::string> run_in_cell(Tool tool, const Settings& settings, Deadline deadline,
                                const LineSink& on_line) {
  std::optional<Cell> cell;
  const auto start = [&](Command ready) -> Result<Child*> {
    tool.command = std::move(ready);
    return &cell.emplace(TRY(start_tool(std::move(tool), settings))).process();
  };
  return follow_tool(tool.command, start, deadline, on_line, 0ms);
}

Result<void> reclaim(const Path& folder) {
  TRY(remove_all_but_plain(folder));
  return give_away(folder, ::geteuid(), ::getegid());
}

std::vector<Path> files_named_in(std::string_view settings) {
  std::vector<Path> files;
  for (const Path piece : split(settings, '"')) {
    std::error_code ignored;
    if (piece.is_absolute() && is_regular_file(piece, ignored)) files.push_back(piece);
  }
  return files;
}

std::vector<Path> files_in(const Path& folder) {
  std::vector<Path> files;
  for (const std::string& name : list_folder(folder).value_or(std::vector<std::string>()))
    files.push_back(folder / name);
  return files;
}

}  // namespace unclone::jail
