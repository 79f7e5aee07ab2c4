#include "agent/storage/container_storage.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>

#include "agent/account_tables.h"
#include "agent/boot/root_setup.h"
#include "agent/storage/tree_copy.h"
#include "base/io/file.h"
#include "base/text/text.h"
#include "renew/open_file.h"

namespace unclone::agent {
namespace {

constexpr std::array kEngineFolders = {"var/lib/containerd", "var/lib/containers",
                                       "var/lib/docker"};

struct RootlessEngine {
  const char* program;
  const char* folder_in_home;
};

constexpr std::array kRootlessEngines = {
    RootlessEngine{"/usr/bin/podman", ".local/share/containers"},
    RootlessEngine{"/usr/bin/rootlesskit", ".local/share/docker"}};

/// On a folder of a layer, it hides those of its name in the layers beneath.
constexpr const char* kOpaqueMark = "trusted.overlay.opaque";

/// A user's link must not lead the agent elsewhere, nor a stalled mount hold it up.
Fd open_beneath(const Fd& folder, const Path& path) {
  const open_how how{.flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC,
                     .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV};
  return Fd(static_cast<int>(::syscall(SYS_openat2, folder.get(), path.c_str(), &how, sizeof how)));
}

/// What is missing is made for `owner`.
Fd make_beneath(Fd folder, const Path& path, const Account& owner) {
  for (const Path& name : path) {
    if (::mkdirat(folder.get(), name.c_str(), owner.uid == 0 ? 0755 : 0700) == 0 &&
        ::fchownat(folder.get(), name.c_str(), owner.uid, owner.gid, AT_SYMLINK_NOFOLLOW) != 0) {
      return {};
    }
    folder = open_beneath(folder, name);
  }
  return folder;
}

/// A second mount of one of the root's disks, past the overlay.
class BareDisk {
 public:
  BareDisk(std::string_view name, unsigned long flags)
      : folder_(Path(renew::kRunFolder) / name),
        mounted_(mount_at(folder_, "ext4", flags | MS_NOATIME, "", Path("/dev") / name)) {}
  BareDisk(const BareDisk&) = delete;
  BareDisk& operator=(const BareDisk&) = delete;
  ~BareDisk() {
    ::umount2(folder_.c_str(), MNT_DETACH);
    ::rmdir(folder_.c_str());
  }

  const Path& folder() const { return folder_; }

  /// Empty if its part of the overlay has no such folder.
  Result<Fd> find(const Path& path) const {
    TRY(mounted_);
    return open_beneath(TRY(Fd::open(folder_ / "upper", O_PATH)), path);
  }

 private:
  Path folder_;
  Result<void> mounted_;
};

/// The names of those that were once a writable disk, or are made like one. The highest is first.
Result<std::vector<std::string>> list_ext4_layers() {
  constexpr std::string_view kOption = "lowerdir=";
  const std::string mounts = TRY(read_file("/proc/mounts"));
  const std::size_t start = std::min(mounts.find(kOption), mounts.size());
  const std::string lower = mounts.substr(start, mounts.find(',', start) - start);
  std::vector<std::string> disks;
  for (const Path layer : split(lower, ':')) {
    if (layer.filename() == "upper") disks.push_back(layer.parent_path().filename());
  }
  return disks;
}

/// An engine's images have whiteouts and marks of their own, which the root's overlay would take
/// for its own and hide. So if the folder was an engine's in a layer's build, it is read from that
/// layer.
Result<void> copy_from_layers(const Path& path, const Fd& merged, const Path& to) {
  for (const std::string& name : TRY(list_ext4_layers())) {
    const BareDisk layer(name, MS_RDONLY);
    const Fd folder = TRY(layer.find(path));
    if (!folder) continue;
    if (::fgetxattr(folder.get(), kOpaqueMark, nullptr, 0) < 0) break;
    return copy_tree(folder.proc_path(), to);
  }
  return copy_tree(merged.proc_path(), to);
}

Result<void> fill_upper(const BareDisk& disk, const Path& path, const Fd& merged, const Fd& upper) {
  // Outside the overlay, so that a copy which fails hides nothing.
  const Path staging = disk.folder() / "staging";
  const auto copy_and_move = [&]() -> Result<void> {
    TRY(make_folders(staging));
    TRY(copy_from_layers(path, merged, staging));
    for (const std::string& name : TRY(list_folder(staging))) {
      if (::renameat(AT_FDCWD, (staging / name).c_str(), upper.get(), name.c_str()) != 0)
        return fail_errno("move {}", name);
    }
    return {};
  };
  const Result<void> filled = copy_and_move();
  best_effort(remove_tree(staging));
  return about(fmt::format("cannot copy the template's /{} to the disk", path.native()), filled);
}

Result<void> cover_with_upper(const BareDisk& disk, const Path& path, const Fd& merged) {
  struct stat status{};
  // Any change makes the overlay give it an upper folder.
  if (!merged || ::fstat(merged.get(), &status) != 0 || ::fchmod(merged.get(), status.st_mode) != 0)
    return {};
  const Fd upper = TRY(disk.find(path));
  // That is how the overlay counts the links of a folder that a lower layer has a part in.
  const bool has_lower_part = ::fstat(merged.get(), &status) == 0 && status.st_nlink == 1;
  if (has_lower_part) {
    // Something has used it through the overlay, and goes on doing so.
    if (!TRY(list_folder(upper.proc_path())).empty()) return {};
    TRY(fill_upper(disk, path, merged, upper));
  }
  if (::fsetxattr(upper.get(), kOpaqueMark, "y", 1, 0) != 0 ||
      ::mount(upper.proc_path().c_str(), merged.proc_path().c_str(), nullptr, MS_BIND, nullptr) !=
          0) {
    return fail_errno("mount the disk on /{}", path.native());
  }
  return {};
}

/// Those who log in, as Debian and others number them.
Result<std::vector<Account>> list_people() {
  const std::string table = TRY(read_file("/etc/passwd"));
  std::vector<Account> people;
  for (const std::string_view line : split(table, '\n')) {
    Result<Account> account = find_user(table, line.substr(0, line.find(':')));
    if (account && account->uid >= 1000 && account->uid < 60'000)
      people.push_back(*std::move(account));
  }
  return people;
}

}  // namespace

Result<void> ContainerStorage::mount() {
  {
    const BareDisk disk("vda", 0);
    for (const Path path : kEngineFolders)
      TRY(cover_with_upper(disk, path, make_beneath(TRY(Fd::open("/", O_PATH)), path, {})));
  }
  return mount_for_new_users();
}

Result<void> ContainerStorage::mount_for_new_users() {
  std::vector<Path> folders;
  for (const RootlessEngine& engine : kRootlessEngines) {
    if (::access(engine.program, X_OK) == 0) folders.emplace_back(engine.folder_in_home);
  }
  if (folders.empty()) return {};
  std::error_code missing;
  const auto changed = std::filesystem::last_write_time("/etc/passwd", missing);
  if (missing || std::exchange(users_changed_, changed) == changed) return {};
  const Fd root = TRY(Fd::open("/", O_PATH));
  const BareDisk disk("vda", 0);
  for (const Account& person : TRY(list_people())) {
    const Path home = Path(person.home).relative_path();
    for (const Path& folder : folders) {
      TRY(cover_with_upper(disk, home / folder,
                           make_beneath(open_beneath(root, home), folder, person)));
    }
  }
  return {};
}

}  // namespace unclone::agent
