#include "agent/storage/tree_copy.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <map>

#include "base/io/file.h"
#include "base/text/text.h"

namespace unclone::agent {
namespace {

class TreeCopy {
 public:
  Result<void> copy_entries(const Path& from, const Path& to) {
    for (const std::string& name : TRY(list_folder(from))) TRY(copy(from / name, to / name));
    return {};
  }

 private:
  Result<void> copy(const Path& from, const Path& to) {
    struct stat status{};
    if (::lstat(from.c_str(), &status) != 0) return fail_errno("look at {}", from);
    if (!S_ISDIR(status.st_mode) && status.st_nlink > 1) {
      const auto [first, is_new] = linked_.try_emplace({status.st_dev, status.st_ino}, to);
      if (!is_new && ::link(first->second.c_str(), to.c_str()) != 0)
        return fail_errno("link {}", to);
      if (!is_new) return {};
    }
    TRY(make_like(from, status, to));
    // In this order: a change of the owner drops set-ID bits and capabilities.
    const std::array times = {status.st_atim, status.st_mtim};
    if (::lchown(to.c_str(), status.st_uid, status.st_gid) != 0 ||
        (!S_ISLNK(status.st_mode) && ::chmod(to.c_str(), status.st_mode & ALLPERMS) != 0) ||
        ::utimensat(AT_FDCWD, to.c_str(), times.data(), AT_SYMLINK_NOFOLLOW) != 0) {
      return fail_errno("set the owner, mode and times of {}", to);
    }
    return copy_attributes(from, to);
  }

  Result<void> make_like(const Path& from, const struct stat& status, const Path& to) {
    if (S_ISDIR(status.st_mode)) {
      TRY(make_folders(to));
      return copy_entries(from, to);
    }
    std::error_code error;
    if (S_ISLNK(status.st_mode)) {
      std::filesystem::copy_symlink(from, to, error);
    } else if (S_ISREG(status.st_mode) && status.st_size > 0) {
      std::filesystem::copy_file(from, to, error);
    } else if (::mknod(to.c_str(), status.st_mode, status.st_rdev) != 0) {
      return fail_errno("make {}", to);
    }
    if (error) return system_failure(error.value(), "copy a file");
    return {};
  }

  Result<void> copy_attributes(const Path& from, const Path& to) {
    const ssize_t listed = ::llistxattr(from.c_str(), names_.data(), names_.size());
    if (listed < 0) return fail_errno("list the attributes of {}", from);
    // Each name ends in a NUL.
    for (const std::string_view name : split({names_.data(), static_cast<size_t>(listed)}, '\0')) {
      const ssize_t size = ::lgetxattr(from.c_str(), name.data(), value_.data(), value_.size());
      if (size < 0 || ::lsetxattr(to.c_str(), name.data(), value_.data(), size, 0) != 0)
        return fail_errno("copy the attribute {} of {}", name, from);
    }
    return {};
  }

  std::map<std::pair<dev_t, ino_t>, Path> linked_;
  std::string names_ = std::string(XATTR_LIST_MAX, '\0');
  std::string value_ = std::string(XATTR_SIZE_MAX, '\0');
};

}  // namespace

Result<void> copy_tree(const Path& from, const Path& to) {
  return TreeCopy().copy_entries(from, to);
}

}  // namespace unclone::agent
