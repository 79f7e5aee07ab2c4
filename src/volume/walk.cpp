#include "volume/walk.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

namespace unclone::volume {
namespace {

constexpr int kForListing = O_RDONLY | O_DIRECTORY;

ino_t inode_of(const Fd& file) {
  struct stat status{};
  return ::fstat(file.get(), &status) == 0 ? status.st_ino : 0;
}

class Descent {
 public:
  Descent(const Fd& top, const Walker& walker) : top_(top), walker_(walker) {}

  Result<void> run() {
    here_ = TRY(open_beneath(top_, ".", kForListing));
    for (bool goes_on = TRY(enter()); goes_on;) {
      std::vector<std::string>& waiting = levels_.back().waiting;
      if (waiting.empty()) {
        if (trail_.empty()) break;
        TRY(climb());
        continue;
      }
      std::string name = std::move(waiting.back());
      waiting.pop_back();
      Result<Fd> below = open_beneath(here_, name, kForListing);
      if (!below && (below.error().error_number == EMFILE || below.error().error_number == EIO))
        return Failure(below.error());
      if (!below) continue;
      here_ = *std::move(below);
      trail_.push_back(std::move(name));
      goes_on = TRY(enter());
    }
    return {};
  }

 private:
  struct Level {
    ino_t inode = 0;
    std::vector<std::string> waiting;
  };

  Result<bool> enter() {
    levels_.push_back({inode_of(here_), {}});
    for (;;) {
      const auto entries = TRY(if_found(read_entries(here_)));
      if (!entries || entries->empty()) return true;
      for (const FolderEntry& entry : *entries) {
        if (entry.name == "." || entry.name == "..") continue;
        if (!walker_.visit(here_, trail_, entry)) return false;
        if (entry.type == DT_DIR || entry.type == DT_UNKNOWN)
          levels_.back().waiting.push_back(entry.name);
      }
    }
  }

  /// If the folder was moved meanwhile, ".." is some other folder.
  Result<void> climb() {
    const std::string name = std::move(trail_.back());
    trail_.pop_back();
    levels_.pop_back();
    here_ = Fd(::openat(here_.get(), "..", kForListing | O_CLOEXEC));
    if (inode_of(here_) != levels_.back().inode) return find_way_back();
    if (walker_.leave) walker_.leave(here_, name);
    return {};
  }

  Result<void> find_way_back() {
    here_ = TRY(open_beneath(top_, ".", kForListing));
    std::size_t depth = 0;
    for (; depth < trail_.size(); ++depth) {
      Result<Fd> below = open_beneath(here_, trail_[depth], kForListing);
      if (!below) break;
      here_ = *std::move(below);
    }
    trail_.resize(depth);
    levels_.resize(depth + 1);
    return {};
  }

  const Fd& top_;
  const Walker& walker_;
  Fd here_;
  std::vector<std::string> trail_;
  std::vector<Level> levels_;
};

}  // namespace

Result<Fd> open_beneath(const Fd& top, const std::string& path, int flags, mode_t mode) {
  if (path.find('\0') != std::string::npos) return system_failure(EINVAL, "open a path with a NUL");
  open_how how{.flags = static_cast<std::uint64_t>(flags | O_NOFOLLOW | O_CLOEXEC),
               .mode = mode,
               .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV};
  Fd file(static_cast<int>(::syscall(SYS_openat2, top.get(), path.c_str(), &how, sizeof how)));
  if (file) return file;
  if (errno == EXDEV) errno = EACCES;
  return fail_errno("open {}", path);
}

Result<std::vector<FolderEntry>> read_entries(const Fd& folder) {
  alignas(dirent64) std::array<char, 8192> buffer{};
  const ssize_t size = ::getdents64(folder.get(), buffer.data(), buffer.size() - sizeof(dirent64));
  if (size < 0) return fail_errno("list a folder");
  std::vector<FolderEntry> entries;
  for (ssize_t at = 0; at < size;) {
    const auto* const entry = reinterpret_cast<const dirent64*>(buffer.data() + at);
    entries.push_back(
        {entry->d_name, entry->d_ino, entry->d_type, static_cast<std::uint64_t>(entry->d_off)});
    at += entry->d_reclen;
  }
  return entries;
}

Result<void> walk(const Fd& top, const Walker& walker) {
  return Descent(top, walker).run();
}

}  // namespace unclone::volume
