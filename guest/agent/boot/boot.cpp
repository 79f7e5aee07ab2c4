#include "agent/boot/boot.h"

#include <fcntl.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "agent/boot/devices.h"
#include "agent/boot/modules.h"
#include "agent/boot/root_setup.h"
#include "agent/boot/runtimes.h"
#include "agent/processes/limits.h"
#include "base/io/fd.h"
#include "base/io/file.h"
#include "base/process/environment.h"
#include "base/text/text.h"
#include "wire/image.h"
#include "wire/lifecycle.h"

namespace unclone::agent {
namespace {

constexpr unsigned long kPlain = MS_NOSUID | MS_NODEV;

/// Returns the folder that holds the layer's files.
Result<Path> mount_layer(const std::string& disk) {
  const Path folder = "/disks/" + disk;
  if (mount_at(folder, "erofs", MS_RDONLY | MS_SILENT, "", "/dev/" + disk)) return folder;
  // The layer that a template adds was the writable disk of its build.
  TRY(mount_at(folder, "ext4", MS_RDONLY, "", "/dev/" + disk));
  return folder / "upper";
}

Result<std::vector<std::string>> list_read_only_disks() {
  std::vector<std::string> disks = TRY(list_folder("/sys/block"));
  std::erase_if(disks,
                [](const std::string& disk) { return !disk.starts_with("vd") || disk == "vda"; });
  return disks;
}

Result<void> mount_overlay(const Path& target, std::span<const std::string> layers) {
  std::string lower;
  for (const std::string& disk : layers) {
    lower.insert(0, TRY(mount_layer(disk)).string() + (lower.empty() ? "" : ":"));
  }
  // Left alone, ext4 would write zeros to the inode tables and the disk would not stay sparse.
  TRY(mount_at("/disks/vda", "ext4", MS_NOATIME, "noinit_itable,no_prefetch_block_bitmaps",
               "/dev/vda"));
  TRY(make_folders("/disks/vda/upper", 0755));
  TRY(make_folders("/disks/vda/work"));
  // On a full disk the overlay would find no room for its work folder, and be read-only.
  const Path reserve = "/sys/fs/ext4/vda/reserved_clusters";
  const std::string reserved = TRY(read_file(reserve));
  TRY(write_file(reserve, "0"));
  // With the index off, an upper folder can later serve as a lower one.
  TRY(mount_at(target, "overlay", MS_NOATIME,
               "upperdir=/disks/vda/upper,workdir=/disks/vda/work,index=off,metacopy=off,"
               "redirect_dir=on,lowerdir=" +
                   lower));
  return write_file(reserve, reserved);
}

/// These must be folders themselves: before the switch, a link would lead into the initramfs.
Result<void> clear_mount_point(const Path& path) {
  struct stat status{};
  if (::lstat(path.c_str(), &status) == 0 && !S_ISDIR(status.st_mode)) return remove_tree(path);
  return {};
}

/// A kernel may lack any of them.
constexpr auto kKernelSettings = std::to_array<std::pair<const char*, const char*>>({
    // Each time that an idle guest wakes, its host pays.
    {"vm/compaction_proactiveness", "0"},
    {"vm/stat_interval", "10"},
    // As in a container, any user may listen on any port, and ping.
    {"net/ipv4/ip_unprivileged_port_start", "0"},
    {"net/ipv4/ping_group_range", "0 2147483647"},
    // The kernel sizes these for a machine whose programs are as small as its memory. What they
    // count is charged to the workload's memory in any case.
    {"fs/file-max", "9223372036854775807"},
    {"fs/inotify/max_user_watches", "1048576"},
    {"fs/inotify/max_user_instances", "8192"},
    {"vm/max_map_count", "1048576"},
});

/// Makes `root` the root of the mounts, and not only of this process, so that pivot_root and user
/// namespaces work. The kernel's helpers share the root of PID 1.
Result<void> switch_root(const Path& root) {
  TRY(clear_mount_point(root / "run"));
  for (const std::string folder : {"dev", "proc", "sys"}) {
    TRY(clear_mount_point(root / folder));
    TRY(mount_at(root / folder, "", MS_MOVE, "", "/" + folder));
  }
  if (::chdir(root.c_str()) != 0 || ::mount(".", "/", nullptr, MS_MOVE, nullptr) != 0 ||
      ::chroot(".") != 0 || ::chdir("/") != 0) {
    return fail_errno("switch to the root disk");
  }
  return {};
}

Result<void> bring_up_loopback() {
  const Fd socket(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq request{.ifr_ifrn = {"lo"}, .ifr_ifru = {.ifru_flags = IFF_UP}};
  if (::ioctl(socket.get(), SIOCSIFFLAGS, &request) != 0) return fail_errno("bring up loopback");
  return {};
}

}  // namespace

Result<void> mount_kernel_folders() {
  ::umask(022);
  TRY(mount_at("/dev", "devtmpfs", MS_NOSUID, "mode=755,size=4m"));
  TRY(mount_at("/proc", "proc", kPlain | MS_NOEXEC));
  return mount_at("/sys", "sysfs", kPlain | MS_NOEXEC);
}

Result<Fd> enter_root() {
  if (!path_exists("/dev/vda")) return Fd();
  const Path root = "/root";
  std::vector<std::string> layers = TRY(list_read_only_disks());
  const bool has_modules = variable(wire::kModuleDiskVariable) && !layers.empty();
  if (has_modules) {
    TRY(mount_module_disk(layers.back()));
    layers.pop_back();
  }
  const auto count = parse_number<std::size_t>(variable(wire::kRootLayersVariable).value_or(""));
  layers.resize(std::min(layers.size(), count.value_or(layers.size())));
  TRY(mount_overlay(root, layers));
  Fd disk = TRY(Fd::open("/disks/vda", O_RDONLY | O_DIRECTORY));
  // What an earlier boot has put on the disk is its user's by now.
  struct stat status{};
  const bool is_populated = variable(wire::kUsedDiskVariable) &&
                            ::lstat("/disks/vda/upper/etc/resolv.conf", &status) == 0;
  const Fd runtimes = TRY(Fd::open(kRuntimesInInitramfs, O_PATH | O_DIRECTORY));
  TRY(switch_root(root));
  TRY(populate_root());
  if (!is_populated) TRY(populate_etc());
  TRY(mount_runtimes(runtimes));
  if (!is_populated) TRY(install_runtimes());
  TRY(populate_devices());
  if (has_modules) TRY(offer_modules());
  // As systemd does, though not in a container. Its services and container engines depend on it.
  TRY(mount_at("/", "", MS_REC | MS_SHARED));
  return disk;
}

Result<void> tune_kernel() {
  // The widest range, so that two clones are least likely to be given the same next PID.
  TRY(write_file("/proc/sys/kernel/pid_max", "4194304"));
  const rlimit open_files{.rlim_cur = 65536, .rlim_max = 1 << 20};
  if (::setrlimit(RLIMIT_NOFILE, &open_files) != 0) return fail_errno("raise the file limit");
  TRY(take_priority());
  for (const auto& [name, value] : kKernelSettings)
    best_effort(write_file(Path("/proc/sys") / name, value));
  // With it and no swap, a program that slowly fills the memory thrashes, and is never killed.
  best_effort(write_file("/sys/kernel/mm/lru_gen/enabled", "n"));
  return bring_up_loopback();
}

}  // namespace unclone::agent
