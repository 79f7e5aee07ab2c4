#include "jail/root.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "base/io/fd.h"
#include "base/io/file.h"

namespace unclone::jail {
namespace {

constexpr std::size_t kLargestCopy = std::size_t{128} << 20;

Result<struct stat> status_of(const Path& file) {
  struct stat status{};
  if (::stat(file.c_str(), &status) != 0) return fail_errno("find {}", file);
  return status;
}

}  // namespace

Result<void> give_away(const Path& path, uid_t user, gid_t group) {
  if (::lchown(path.c_str(), user, group) != 0) return fail_errno("give {} to user {}", path, user);
  std::error_code ignored;
  if (!is_directory(std::filesystem::symlink_status(path, ignored))) return {};
  for (const std::string& name : TRY(list_folder(path))) TRY(give_away(path / name, user, group));
  return {};
}

Result<Root> Root::plan(const Needs& needs, std::optional<std::uint32_t> id) {
  Root root;
  root.runs_what_it_writes_ = needs.freedom != Freedom::one_process;
  if (needs.folder.has_relative_path()) root.folders_.insert(root.make_way(needs.folder));
  TRY(root.add_installed(needs.installed, id.has_value()));
  for (const Path& file : needs.readable) {
    const mode_t mode = TRY(status_of(file)).st_mode;
    if (id && (mode & S_IROTH) == 0 && ::chmod(file.c_str(), (mode & ACCESSPERMS) | S_IROTH) != 0) {
      return fail_errno("make {} readable", file);
    }
    root.add(root.read_only_, file);
  }
  for (const Path& file : needs.writable) {
    if (id) TRY(give_away(file, *id, *id));
    root.add(root.writable_, file);
  }
  for (const auto& [name, target] : needs.links)
    root.links_.push_back({target, root.make_way(needs.folder / name)});
  for (const Path& file : needs.devices) {
    if (id) {
      root.devices_.push_back({file, root.make_way(file), TRY(status_of(file)).st_rdev});
    } else {
      root.add(root.read_only_, file);  // Only root can make a node. This one still takes writes.
    }
  }
  if (needs.makes_sockets) {
    root.add_memory_folder(
        needs.folder / kSocketFolder, MS_NOEXEC,
        fmt::format("mode=700,size=4k,nr_inodes=8,uid={0},gid={0}", id.value_or(::geteuid())));
  }
  if (needs.freedom == Freedom::root_inside) {
    root.add_memory_folder(kScratchFolder, 0, fmt::format("size={}", needs.limits.memory));
  }
  return root;
}

Result<void> Root::add_installed(const std::vector<Path>& installed, bool for_another_user) {
  std::vector<std::string> whole;
  for (const Path& file : installed) {
    const auto holds_it = [&](const std::string& one) { return file.native().starts_with(one); };
    const Result<struct stat> status = status_of(file);
    if (!status || std::ranges::any_of(whole, holds_it)) continue;
    if (S_ISDIR(status->st_mode)) whole.push_back(file / "");
    if (for_another_user && S_ISREG(status->st_mode) && (status->st_mode & S_IROTH) == 0) {
      std::string content = TRY(read_file(file, kLargestCopy));
      copies_.push_back({make_way(file), Secret::take(content)});
    } else {
      add(read_only_, file);
    }
  }
  return {};
}

void Root::add(std::vector<File>& mounts, const Path& source) {
  mounts.push_back({source, make_way(source)});
  std::error_code ignored;
  if (std::filesystem::is_directory(source, ignored)) folders_.insert(mounts.back().place);
}

void Root::add_memory_folder(const Path& path, unsigned long flags, std::string options) {
  memory_folders_.push_back({make_way(path), flags | MS_NODEV | MS_NOSUID, std::move(options)});
  folders_.insert(memory_folders_.back().place);
}

/// Every folder that the path goes through is needed, even one that it leaves again by "..".
Path Root::make_way(const Path& path) {
  Path place = "/";
  for (const Path& part : path.relative_path()) {
    if (place.has_relative_path()) folders_.insert(place.relative_path());
    if (part == "..") {
      place = place.parent_path();
    } else if (part != "." && !part.empty()) {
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
  const auto make_link = [](const File& link) {
    return ::symlink(link.source.c_str(), link.place.c_str()) == 0;
  };
  const auto make_copy = [](const Copy& copy) {
    const Fd file(::open(copy.place.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0555));
    const std::string_view content = copy.content.reveal();
    return file &&
           std::cmp_equal(::write(file.get(), content.data(), content.size()), content.size());
  };
  ::umask(0);
  const bool done =
      std::ranges::all_of(folders_, make_folder) && std::ranges::all_of(copies_, make_copy) &&
      std::ranges::all_of(read_only_, make_file) && std::ranges::all_of(writable_, make_file) &&
      std::ranges::all_of(devices_, make_device) && std::ranges::all_of(links_, make_link);
  ::umask(022);
  return done;
}

const char* Root::enter() const {
  const auto bind = [](const File& file) {
    return ::mount(file.source.c_str(), file.place.c_str(), nullptr, MS_BIND | MS_REC, nullptr) ==
           0;
  };
  if (::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0) {
    return "make the mounts private";
  }
  // Any folder would do that is sure to exist, and hides none of the files.
  if (::mount("cell", "/proc", "tmpfs", 0, "mode=755") != 0 || ::chdir("/proc") != 0 ||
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
  mount_attr inert{.attr_set = MOUNT_ATTR_NOSUID};
  if (!runs_what_it_writes_) inert.attr_set |= MOUNT_ATTR_NOEXEC;
  for (const File& file : writable_) {
    if (!bind(file) ||
        ::mount_setattr(AT_FDCWD, file.place.c_str(), 0, &inert, sizeof inert) != 0) {
      return "mount a writable file";
    }
  }
  for (const auto& [place, flags, options] : memory_folders_) {
    if (::mount("memory", place.c_str(), "tmpfs", flags, options.c_str()) != 0) {
      return "mount a folder in memory";
    }
  }
  // The old root ends up on top of the new one, from where it is taken off.
  if (::syscall(SYS_pivot_root, ".", ".") != 0 || ::umount2(".", MNT_DETACH) != 0) {
    return "leave the host's root";
  }
  return nullptr;
}

}  // namespace unclone::jail
