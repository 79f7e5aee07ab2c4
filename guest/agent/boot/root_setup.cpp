#include "agent/boot/root_setup.h"

#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "agent/boot/login_path.h"
#include "agent/files/plain_file.h"
#include "agent/scrub.h"
#include "base/io/file.h"
#include "base/text/text.h"
#include "renew/hostname.h"
#include "renew/open_file.h"
#include "wire/network.h"
#include "wire/secrets.h"

namespace unclone::agent {
namespace {

constexpr unsigned long kInert = MS_NOSUID | MS_NODEV;

bool leads_to_folder(const Path& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

/// `links_left` ends a loop of links.
Result<void> force_folder_within(const Path& path, int& links_left) {
  Path partial;
  for (const Path& part : path) {
    partial /= part;
    if (leads_to_folder(partial)) continue;
    std::error_code no_link;
    const Path target = std::filesystem::read_symlink(partial, no_link);
    if (!no_link && !path_exists(partial) && links_left-- > 0) {
      best_effort(force_folder_within(partial.parent_path() / target, links_left));
      if (leads_to_folder(partial)) continue;
    }
    ::unlink(partial.c_str());
    if (::mkdir(partial.c_str(), 0755) != 0) return fail_errno("make the folder {}", partial);
  }
  return {};
}

/// Container engines mount nothing on /run, so images keep their servers' folders there.
Result<void> mount_run() {
  constexpr std::size_t kMostFolders = 1000;
  std::vector<std::pair<Path, struct stat>> folders;
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator entry("/run", error), end;
       !error && entry != end && folders.size() < kMostFolders; entry.increment(error)) {
    struct stat status{};
    if (::lstat(entry->path().c_str(), &status) == 0 && S_ISDIR(status.st_mode)) {
      folders.emplace_back(entry->path(), status);
    }
  }
  // Together with /dev/shm it must leave memory for processes.
  TRY(mount_at("/run", "tmpfs", kInert, "mode=755,size=20%"));
  for (const auto& [path, status] : folders) {
    if (::mkdir(path.c_str(), 0) != 0 || ::chown(path.c_str(), status.st_uid, status.st_gid) != 0 ||
        ::chmod(path.c_str(), status.st_mode & ALLPERMS) != 0) {
      return fail_errno("make the folder {}", path);
    }
  }
  TRY(mount_at("/run/lock", "tmpfs", kInert, "size=4m"));
  // Of their own, so that a full /run cannot fail a renewal or a claim.
  TRY(mount_at(renew::kRunFolder, "tmpfs", kInert, "mode=755"));
  TRY(mount_at(wire::kSecretsFolder, "tmpfs", kInert, "mode=755"));
  return force_folder("/run/sshd");  // sshd will not start without it.
}

/// The image's entries stay. Images that were made for containers often have none.
std::string with_localhost(std::string hosts) {
  std::string spaced = hosts;
  std::ranges::replace(spaced, '\t', ' ');
  for (const std::string_view line : split(spaced, '\n')) {
    if (std::ranges::count(split(line.substr(0, line.find('#')), ' '), "localhost") > 0) {
      return hosts;
    }
  }
  return "127.0.0.1\tlocalhost\n::1\tlocalhost\n" + hosts;
}

}  // namespace

Result<void> force_folder(const Path& path) {
  int links_left = 16;
  return force_folder_within(path, links_left);
}

Result<void> mount_at(const Path& target, const char* type, unsigned long flags,
                      const std::string& options, const std::string& source) {
  TRY(force_folder(target));
  const char* const from = source.empty() ? type : source.c_str();
  if (::mount(from, target.c_str(), type, flags, options.c_str()) != 0) {
    return fail_errno("mount {} on {}", from, target);
  }
  return {};
}

Result<void> populate_root() {
  TRY(mount_run());
  if (!leads_to_folder("/tmp")) {
    TRY(force_folder("/tmp"));
    if (::chmod("/tmp", 01777) != 0) return fail_errno("set the mode of /tmp");
  }
  return {};
}

Result<void> populate_etc() {
  TRY(force_folder("/etc"));
  // An image's own would put a clone's identity on its disk, or wherever a link leads.
  TRY(remove_per_machine_files());
  TRY(put_plain_file("/etc/resolv.conf", fmt::format("nameserver {}\n", wire::kNameServer)));
  std::ignore = ::symlink("../proc/self/mounts", "/etc/mtab");
  best_effort(install_login_path());
  return put_plain_file(renew::kHostsFile, with_localhost(read_plain_file(renew::kHostsFile)));
}

}  // namespace unclone::agent
