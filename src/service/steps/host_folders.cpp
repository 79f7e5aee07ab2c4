#include "service/steps/host_folders.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <array>

#include "base/io/file.h"

namespace unclone::service {
namespace {

/// It compares the folders themselves, which sees through links and bind mounts. The way to `inner`
/// counts too, as a guest could replace a link on it.
bool folder_holds(const Path& outer, const Path& inner) {
  std::error_code ignored;
  for (Path above : {inner, std::filesystem::weakly_canonical(inner, ignored)}) {
    for (; !above.empty(); above = above.has_relative_path() ? above.parent_path() : Path()) {
      if (std::filesystem::equivalent(outer, above, ignored)) return true;
    }
  }
  return false;
}

Result<void> check_apart_from_state(const config::Config& config, const Path& folder) {
  const config::Settings& host = config.host;
  std::vector<std::pair<Path, std::string_view>> kept = {{host.master_key_file, "the master key"},
                                                         {config.tls_key, "the TLS key"},
                                                         {host.home, "Unclone's home"},
                                                         {host.cache, "Unclone's cache"}};
  // Any of these may be a link to another disk.
  for (const std::string& name : TRY(list_folder(host.home)))
    kept.emplace_back(host.home / name, "a part of Unclone's home");
  for (const auto& [path, what] : kept) {
    if (path.empty()) continue;
    const bool holds = folder_holds(folder, path);
    if (!holds && !folder_holds(path, folder)) continue;
    return fail(Fault::invalid, "the host folder {} {} {}, {}, so no sandbox may mount it", folder,
                holds ? "holds" : "lies in", what, path);
  }
  return {};
}

/// Their files are the host's settings, and its processes' memory.
bool is_the_kernels(const Path& folder) {
  constexpr std::array<long, 7> kTypes = {PROC_SUPER_MAGIC,    SYSFS_MAGIC,   CGROUP_SUPER_MAGIC,
                                          CGROUP2_SUPER_MAGIC, DEBUGFS_MAGIC, TRACEFS_MAGIC,
                                          SECURITYFS_MAGIC};
  struct statfs system{};
  return ::statfs(folder.c_str(), &system) == 0 && std::ranges::count(kTypes, system.f_type) > 0;
}

}  // namespace

Result<Path> check_host_folder(const config::Config& config, const Path& folder, bool read_only) {
  const std::string shown = printable(folder.native());
  if (!folder.is_absolute())
    return fail(Fault::invalid, "give the host folder {} by its absolute path", shown);
  std::error_code error;
  Path real = std::filesystem::canonical(folder, error);
  const int rights = R_OK | X_OK | (read_only ? 0 : W_OK);
  if (!error && !std::filesystem::is_directory(real, error) && !error)
    error = std::make_error_code(std::errc::not_a_directory);
  if (!error && ::faccessat(AT_FDCWD, real.c_str(), rights, AT_EACCESS) != 0)
    error.assign(errno, std::generic_category());
  if (error) {
    return fail(Fault::invalid, "the daemon, as user {}, cannot {} the host folder {}: {}",
                ::geteuid(), read_only ? "read" : "read and write", shown, error.message());
  }
  if (is_the_kernels(real))
    return fail(Fault::invalid, "{} belongs to the host's kernel, so no sandbox may mount it",
                real);
  TRY(check_apart_from_state(config, real));
  return real;
}

}  // namespace unclone::service
