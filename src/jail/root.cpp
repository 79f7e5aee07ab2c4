#include "jail/root.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "base/file.h"
#include "jail/claim.h"

namespace unclone::jail {
namespace {

Result<struct stat> status_of(const Path& file) {
  struct stat status{};
  if (::stat(file.c_str(), &status) != 0) return fail_errno("find {}", file);
  return status;
}

}  // namespace

Result<Root> Root::plan(const Needs& needs, std::uint32_t id) {
  Root root;
  root.folders_.insert(root.make_way(needs.folder));
  for (const Path& file : needs.installed) {
    if (path_exists(file)) root.read_only_.push_back({file, root.make_way(file)});
  }
  for (const Path& file : needs.readable) {
    const mode_t mode = TRY(status_of(file)).st_mode;
    if ((mode & S_IROTH) == 0 && ::chmod(file.c_str(), (mode & ACCESSPERMS) | S_IROTH) != 0) {
      return fail_errno("make {} readable", file);
    }
    root.read_only_.push_back({file, root.make_way(file)});
  }
  for (const Path& file : needs.writable) {
    if (::lchown(file.c_str(), id, id) != 0) return fail_errno("give {} to user {}", file, id);
    root.writable_.push_back({file, root.make_way(file)});
  }
  for (const Path& file : needs.devices) {
    root.devices_.push_back({file, root.make_way(file), TRY(status_of(file)).st_rdev});
  }
  if (needs.makes_sockets) {
    root.sockets_ = root.make_way(needs.folder / kSocketFolder);
    root.folders_.insert(root.sockets_);
    root.socket_options_ = fmt::format("mode=700,size=4k,nr_inodes=8,uid={0},gid={0}", id);
  }
  return root;
}

/// Every folder that the path goes through is needed, even one that it leaves again by "..".
Path Root::make_way(const Path& path) {
  Path place = "/";
  for (const Path& part : path.relative_path()) {
    if (place.has_relative_path()) folders_.insert(place.relative_path());
    if (part == "..") {
      place = place.parent_path();
    } else if (part != ".") {
      place /= part;
    }
  }
  return place.relative_path();
}

bool Root::lay_out() const {
  const auto make_folder = [](const Path& place) { return ::mkdir(place.c_str(), 0755) == 0; };
  const auto make_file = [](const File& file) {
    return ::mknod(file.place.c_str(), S_IFREG, 0) == 0 || errno == EEXIST;
  };
  // A node of its own is open to the cell's user, whoever may open the host's.
  const auto make_device = [](const File& file) {
    return ::mknod(file.place.c_str(), S_IFCHR | 0666, file.device) == 0;
  };
  ::umask(0);
  return std::ranges::all_of(folders_, make_folder) && std::ranges::all_of(read_only_, make_file) &&
         std::ranges::all_of(writable_, make_file) && std::ranges::all_of(devices_, make_device);
}

const char* Root::enter() const {
  const auto bind = [](const File& file) {
    return ::mount(file.source.c_str(), file.place.c_str(), nullptr, MS_BIND, nullptr) == 0;
  };
  if (::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0) {
    return "make the mounts private";
  }
  // Any folder would do that is sure to exist, and hides none of the files.
  if (::mount("cell", kClaims, "tmpfs", 0, "mode=755") != 0 || ::chdir(kClaims) != 0 ||
      !lay_out()) {
    return "make a root";
  }
  // A VMM opens the files that it inherits through /proc/self/fd.
  if (::mount("proc", "proc", "proc", MS_NODEV | MS_NOEXEC, "subset=pid") != 0) {
    return "mount /proc";
  }
  mount_attr sealed{.attr_set = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID};
  if (!std::ranges::all_of(read_only_, bind) ||
      ::mount_setattr(AT_FDCWD, ".", AT_RECURSIVE, &sealed, sizeof sealed) != 0) {
    return "mount the read-only files";
  }
  mount_attr inert{.attr_set = MOUNT_ATTR_NOEXEC | MOUNT_ATTR_NOSUID};
  for (const File& file : writable_) {
    if (!bind(file) ||
        ::mount_setattr(AT_FDCWD, file.place.c_str(), 0, &inert, sizeof inert) != 0) {
      return "mount a writable file";
    }
  }
  if (!sockets_.empty() &&
      ::mount("sockets", sockets_.c_str(), "tmpfs", MS_NODEV | MS_NOEXEC | MS_NOSUID,
              socket_options_.c_str()) != 0) {
    return "mount the folder for sockets";
  }
  // The old root ends up on top of the new one, from where it is taken off.
  if (::syscall(SYS_pivot_root, ".", ".") != 0 || ::umount2(".", MNT_DETACH) != 0) {
    return "leave the host's root";
  }
  return nullptr;
}

}  // namespace unclone::jail
