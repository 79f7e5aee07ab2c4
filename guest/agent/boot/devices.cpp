#include "agent/boot/devices.h"

#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <array>

#include "agent/boot/modprobe.h"
#include "agent/boot/root_setup.h"
#include "base/io/file.h"
#include "base/text/text.h"

namespace unclone::agent {
namespace {

using NamePair = std::pair<const char*, const char*>;

constexpr auto kDeviceLinks = std::to_array<NamePair>({{"/dev/fd", "/proc/self/fd"},
                                                       {"/dev/stdin", "fd/0"},
                                                       {"/dev/stdout", "fd/1"},
                                                       {"/dev/stderr", "fd/2"},
                                                       {"/dev/core", "/proc/kcore"}});

/// A kernel may lack any of them.
constexpr auto kOptionalMounts = std::to_array<NamePair>({{"/dev/mqueue", "mqueue"},
                                                          {"/dev/hugepages", "hugetlbfs"},
                                                          {"/sys/fs/bpf", "bpf"},
                                                          {"/sys/fs/fuse/connections", "fusectl"},
                                                          {"/sys/kernel/debug", "debugfs"},
                                                          {"/sys/kernel/tracing", "tracefs"}});

/// Opening one of these makes the kernel load its module. A line is "tun net/tun c10:200".
Result<void> make_static_nodes() {
  const std::string table = read_file(Path(kModuleFolder) / "modules.devname").value_or("");
  for (const std::string_view line : split(table, '\n')) {
    const std::vector<std::string_view> words = split(line, ' ');
    if (line.starts_with('#') || words.size() != 3) continue;
    std::vector<std::string_view> numbers = split(words[2].substr(1), ':');
    numbers.resize(2);
    const dev_t device = makedev(parse_number<unsigned>(numbers[0]).value_or(0),
                                 parse_number<unsigned>(numbers[1]).value_or(0));
    const Path node = Path("/dev") / words[1];
    TRY(make_folders(node.parent_path(), 0755));
    const mode_t type = words[2].starts_with('b') ? S_IFBLK : S_IFCHR;
    if (::mknod(node.c_str(), type | 0600, device) != 0 && errno != EEXIST)
      return fail_errno("make {}", node);
  }
  return {};
}

}  // namespace

Result<void> populate_devices() {
  TRY(mount_at("/dev/pts", "devpts", MS_NOSUID | MS_NOEXEC, "gid=5,mode=620,ptmxmode=666"));
  TRY(mount_at("/dev/shm", "tmpfs", MS_NOSUID | MS_NODEV));
  for (const auto& [folder, type] : kOptionalMounts) {
    // Without a mode, everyone could write to it.
    const char* const options = std::string_view(type) == "bpf" ? "mode=700" : "";
    best_effort(mount_at(folder, type, MS_NOSUID | MS_NODEV | MS_NOEXEC, options));
  }
  for (const auto& [link, target] : kDeviceLinks) {
    if (::symlink(target, link) != 0) return fail_errno("link {}", link);
  }
  TRY(make_static_nodes());
  for (const char* const node : {"/dev/fuse", "/dev/net/tun"}) ::chmod(node, 0666);
  return {};
}

}  // namespace unclone::agent
