#include "agent/boot/boot.h"

#include <fcntl.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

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

Result<void> mount_overlay(const Path& target) {
  std::string lower;
  auto left = parse_number<int>(variable(wire::kRootLayersVariable).value_or("")).value_or(-1);
  for (const std::string& disk : TRY(list_folder("/sys/block"))) {
    if (!disk.starts_with("vd") || disk == "vda") continue;
    if (left-- == 0) break;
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

/// Each time that an idle guest wakes, its host pays. A kernel may lack either setting.
void quieten_timers() {
  std::ignore = write_file("/proc/sys/vm/compaction_proactiveness", "0");
  std::ignore = write_file("/proc/sys/vm/stat_interval", "10");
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
  TRY(mount_overlay(root));
  Fd disk = TRY(Fd::open("/disks/vda", O_RDONLY | O_DIRECTORY));
  // What an earlier boot has put on the disk is its user's by now.
  struct stat status{};
  const bool is_populated = variable(wire::kUsedDiskVariable) &&
                            ::lstat("/disks/vda/upper/etc/resolv.conf", &status) == 0;
  const Fd runtimes = TRY(Fd::open(kRuntimesInInitramfs, O_PATH | O_DIRECTORY));
  TRY(clear_mount_point(root / "run"));
  for (const std::string folder : {"dev", "proc", "sys"}) {
    TRY(clear_mount_point(root / folder));
    TRY(mount_at(root / folder, "", MS_MOVE, "", "/" + folder));
  }
  if (::chdir(root.c_str()) != 0 || ::mount(".", "/", nullptr, MS_MOVE, nullptr) != 0 ||
      ::chroot(".") != 0 || ::chdir("/") != 0) {
    return fail_errno("switch to the root disk");
  }
  TRY(populate_root());
  if (!is_populated) TRY(populate_etc());
  TRY(mount_runtimes(runtimes));
  if (!is_populated) TRY(install_runtimes());
  return disk;
}

Result<void> tune_kernel() {
  // The widest range, so that two clones are least likely to be given the same next PID.
  TRY(write_file("/proc/sys/kernel/pid_max", "4194304"));
  const rlimit open_files{.rlim_cur = 65536, .rlim_max = 1 << 20};
  if (::setrlimit(RLIMIT_NOFILE, &open_files) != 0) return fail_errno("raise the file limit");
  TRY(take_priority());
  quieten_timers();
  return bring_up_loopback();
}

}  // namespace unclone::agent
