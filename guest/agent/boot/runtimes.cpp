#include "agent/boot/runtimes.h"

#include <sys/mount.h>
#include <unistd.h>

#include "agent/boot/root_setup.h"
#include "agent/files/plain_file.h"
#include "base/io/file.h"

namespace unclone::agent {
namespace {

constexpr const char* kPreloadList = "/etc/ld.so.preload";
constexpr const char* kPreloadLibrary = "/usr/lib/unclone/preload.so";
constexpr const char* kMuslLibrary = "/usr/lib/unclone/musl.so";

bool image_has_musl = false;  // NOLINT(*-non-const-global-variables): set once, at the boot

}  // namespace

Result<void> mount_runtimes(const Fd& folder_in_initramfs) {
  // Mounted, not copied: they take no room on the sandbox's disk, and stay out of layers.
  const Path folder = kRuntimesFolder;
  TRY(mount_at(folder, "", MS_BIND | MS_REC, "", folder_in_initramfs.proc_path()));
  TRY(mount_at(folder, "", MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NOATIME));
  image_has_musl = path_exists("/lib/ld-musl-x86_64.so.1");
  return {};
}

Result<void> install_runtimes() {
  std::string entries = read_plain_file(kPreloadList);
  if (entries.find(kPreloadLibrary) == std::string::npos) {
    if (!entries.empty() && !entries.ends_with('\n')) entries += '\n';
    TRY(put_plain_file(kPreloadList, entries + kPreloadLibrary + '\n'));
  }
  // Only for compilers, so it is not worth removing anything of the image's.
  const Path header = "/usr/local/include/unclone.h";
  if (make_folders(header.parent_path(), 0755)) {
    std::ignore = ::symlink((Path(kRuntimesFolder) / "unclone.h").c_str(), header.c_str());
  }
  return {};
}

std::vector<std::string> with_hooks(std::vector<std::string> environment) {
  // The list's line is the one switch for the hooks, on either C library.
  if (!image_has_musl || read_plain_file(kPreloadList).find(kPreloadLibrary) == std::string::npos) {
    return environment;
  }
  const std::string ours = fmt::format("{}:{}", kMuslLibrary, kPreloadLibrary);
  for (std::string& entry : environment) {
    if (!entry.starts_with("LD_PRELOAD=")) continue;
    if (entry.find(ours) == std::string::npos) entry += ':' + ours;
    return environment;
  }
  environment.push_back("LD_PRELOAD=" + ours);
  return environment;
}

}  // namespace unclone::agent
