// OpenSSH's host keys. The host makes them: in the guest it would take longer than the restore.
#include <algorithm>
#include <csignal>
#include <map>

#include "base/io/file.h"
#include "renew/open_file.h"
#include "renew/step.h"

namespace unclone::renew {
namespace {

constexpr const char* kSshFolder = "/etc/ssh";

struct KeyFiles {
  OpenFile private_key;
  OpenFile public_key;
};

/// Most servers read the key files for every connection. One that runs with -r does not, nor does
/// one that hands its keys to a separate sshd-session program: those must be told to reload.
std::vector<pid_t> servers_holding_keys(const Census& census) {
  std::vector<pid_t> servers;
  for (const UserProcess& process : census) {
    if (process.program.filename() != "sshd") continue;
    const std::string title = read_file(fmt::format("/proc/{}/cmdline", process.pid)).value_or("");
    if (title.find("[listener]") == std::string::npos) continue;
    if (title.find(" -r ") != std::string::npos || path_exists("/usr/lib/openssh/sshd-session")) {
      servers.push_back(process.pid);
    }
  }
  return servers;
}

/// Keys of the kinds that are not renewed, and certificates, which vouch for the old keys.
Result<std::vector<Path>> other_key_files(const std::map<std::string, KeyFiles>& renewed) {
  std::vector<Path> others;
  for (const std::string& name : TRY(list_folder(kSshFolder))) {
    if (!name.starts_with("ssh_host_") || name.find("_key") == std::string::npos) continue;
    const auto is_this = [&](const auto& entry) {
      const std::string own = "ssh_host_" + entry.first + "_key";
      return name == own || name == own + ".pub";
    };
    if (std::ranges::none_of(renewed, is_this)) others.push_back(Path(kSshFolder) / name);
  }
  return others;
}

Result<Action> prepare_ssh_host_keys(const Census& census) {
  if (std::error_code ignored; !std::filesystem::is_directory(kSshFolder, ignored)) {
    return [](const Renewal&) { return Result<void>(); };
  }
  std::map<std::string, KeyFiles> files;
  for (const std::string_view type : wire::kHostKeyTypes) {
    const std::string path = fmt::format("{}/ssh_host_{}_key", kSshFolder, type);
    OpenFile private_key = TRY(OpenFile::open_in_memory(path, 0600));
    files.emplace(type, KeyFiles{private_key, TRY(OpenFile::open_in_memory(path + ".pub"))});
  }
  const std::vector<Path> others = TRY(other_key_files(files));
  const std::vector<pid_t> servers = servers_holding_keys(census);

  return [=](const Renewal& renewal) -> Result<void> {
    const wire::Identity& identity = *renewal.identity;
    for (const wire::HostKey& key : identity.host_keys) {
      const auto found = files.find(key.type);
      if (found == files.end()) continue;
      TRY(found->second.private_key.replace(identity, key.private_key.reveal()));
      TRY(found->second.public_key.replace(identity, key.public_key));
    }
    if (identity.owns_disk) return {};
    for (const Path& path : others) TRY(remove_tree(path));
    for (const pid_t server : servers) ::kill(server, SIGHUP);  // Delivered at the thaw.
    return {};
  };
}

}  // namespace

const Step kSshHostKeys{"ssh_host_keys", carries<&Renewal::identity>, prepare_ssh_host_keys};

}  // namespace unclone::renew
