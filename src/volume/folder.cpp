#include "volume/folder.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <set>

#include "base/digest.h"
#include "base/io/file.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "volume/walk.h"

namespace unclone::volume {
namespace {

constexpr const char* kFilesFolder = "files";
constexpr const char* kUnlinkedFolder = "unlinked";
constexpr mode_t kSetIdBits = S_ISUID | S_ISGID;
constexpr std::uint64_t kLongestFile = std::uint64_t{1} << 62;

mode_t safe_mode(mode_t type, mode_t mode) {
  return (mode & ACCESSPERMS) | (S_ISDIR(type) ? S_IRWXU : 0);
}

Result<struct stat> status_of(const Fd& file) {
  struct stat status{};
  if (::fstat(file.get(), &status) != 0) return fail_errno("examine a file");
  return status;
}

Result<void> check_range(std::uint64_t offset, std::uint64_t length) {
  if (offset < kLongestFile && length < kLongestFile) return {};
  return system_failure(EFBIG, "make the file that long");
}

int make_entry(const Fd& parent, const char* name, mode_t mode, const std::string& target) {
  if (S_ISDIR(mode)) return ::mkdirat(parent.get(), name, S_IRWXU);
  if (S_ISLNK(mode)) return ::symlinkat(target.c_str(), parent.get(), name);
  if (S_ISREG(mode) || S_ISFIFO(mode) || S_ISSOCK(mode))
    return ::mknodat(parent.get(), name, (mode & S_IFMT) | safe_mode(mode, mode), 0);
  errno = EPERM;
  return -1;
}

/// What those folders count with, each once. The number of files bounds the `tops`, which are free.
Usage usage_of_parents(std::initializer_list<const Fd*> parents,
                       std::initializer_list<const Fd*> tops) {
  std::set<ino_t> seen;
  struct stat status{};
  const auto is_new = [&](const Fd* folder) {
    return ::fstat(folder->get(), &status) == 0 && seen.insert(status.st_ino).second;
  };
  std::ranges::for_each(tops, is_new);
  Usage usage;
  for (const Fd* const parent : parents) {
    if (is_new(parent)) usage.bytes += bytes_for(status);
  }
  return usage;
}

/// A transfer that still has the file open must not keep its room, which nothing counts any more.
void remove_and_empty(const Fd& folder, const std::string& name) {
  const Result<Fd> file = open_beneath(folder, name, O_PATH);
  if (::unlinkat(folder.get(), name.c_str(), 0) != 0 || !file) return;
  const Result<struct stat> status = status_of(*file);
  if (!status || !S_ISREG(status->st_mode) || status->st_nlink != 0) return;
  best_effort(Folder::set_mode(*file, S_IWUSR));
  std::ignore = ::truncate(file->proc_path().c_str(), 0);
}

}  // namespace

Result<void> check_name(const std::string& name) {
  if (name.size() > NAME_MAX) return system_failure(ENAMETOOLONG, "use that name");
  if (name.empty() || name == "." || name == ".." ||
      name.find_first_of(std::string_view("/\0", 2)) != std::string::npos) {
    return Failure(
        Error{Fault::invalid, fmt::format("'{}' is not a file's name", printable(name)), EINVAL});
  }
  return {};
}

Result<void> Folder::create_volume(const Path& home) {
  TRY(make_folders(home / kUnlinkedFolder));
  TRY(make_folders(home / kFilesFolder));
  TRY(set_mode(TRY(Fd::open(home / kFilesFolder, O_PATH)), 0755));
  for (const Path& path : {home, home.parent_path(), home.parent_path().parent_path()})
    TRY(TRY(Fd::open(path, O_RDONLY)).sync());
  return {};
}

Result<void> Folder::destroy_volume(const Path& home) {
  const std::optional<Fd> top = TRY(if_found(Fd::open(home, O_PATH | O_DIRECTORY)));
  if (!top) return {};
  TRY(walk(*top, {[](const Fd& folder, auto /*trail*/, const FolderEntry& entry) {
                    remove_and_empty(folder, entry.name);
                    return true;
                  },
                  [](const Fd& parent, const std::string& name) {
                    ::unlinkat(parent.get(), name.c_str(), AT_REMOVEDIR);
                  }}));
  return remove_tree(home);
}

Folder::Folder(Fd top, const Node& node, Fd unlinked, std::string key)
    : top_(std::move(top)),
      unlinked_(std::move(unlinked)),
      key_(std::move(key)),
      owner_(node.status.st_uid),
      group_(node.status.st_gid),
      nodes_(top_, node.id, unlinked_) {}

Result<std::shared_ptr<Folder>> Folder::share(const Path& path, const Path& unlinked,
                                              Limits limits) {
  // A guest that has a folder above this one may have put a link in its place.
  open_how how{.flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC,
               .resolve = unlinked.empty() ? std::uint64_t{RESOLVE_NO_SYMLINKS} : 0};
  Fd top(static_cast<int>(::syscall(SYS_openat2, AT_FDCWD, path.c_str(), &how, sizeof how)));
  if (!top) return fail_errno("open the folder {}", path);
  const Node node = TRY(Node::at(top));
  Fd kept = unlinked.empty() ? Fd() : TRY(Fd::open(unlinked, O_RDONLY | O_DIRECTORY));
  // A volume is the same one wherever the home is.
  Digest digest;
  digest.add_field((kept ? path.parent_path().filename() : path).native());
  std::string key = digest.finish().substr(0, 16);

  static std::mutex mutex;
  static std::map<std::tuple<std::string, dev_t, NodeId>, std::weak_ptr<Folder>> folders;
  std::unique_lock all(mutex);
  std::erase_if(folders, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<Folder>& known = folders[{key, node.status.st_dev, node.id}];
  std::shared_ptr<Folder> folder = known.lock();
  const bool is_new = !folder;
  if (is_new) {
    folder = std::shared_ptr<Folder>(new Folder(std::move(top), node, std::move(kept), key));
    known = folder;
  }
  all.unlock();
  const std::scoped_lock lock(folder->mutex_);
  folder->limits_ = std::move(limits);
  folder->purge_unlinked(std::chrono::weeks(1));
  return folder;
}

Result<std::shared_ptr<Folder>> Folder::open_volume(const Path& home, Limits limits) {
  return share(home / kFilesFolder, home / kUnlinkedFolder, std::move(limits));
}

Result<std::shared_ptr<Folder>> Folder::open_host_folder(const Path& path, Limits limits) {
  return share(path, {}, std::move(limits));
}

Result<void> Folder::count() {
  if (!usage_) usage_ = TRY(count_usage(std::array{&top_, &unlinked_}));
  return {};
}

Result<Usage> Folder::usage() {
  const std::scoped_lock lock(mutex_);
  TRY(count());
  return *usage_;
}

Result<Space> Folder::space() {
  const std::scoped_lock lock(mutex_);
  Space space = TRY(space_on_disk(top_, limits_));
  if (!limits_.quota) return space;
  TRY(count());
  space.total = *limits_.quota;
  for (const auto part : {&Usage::bytes, &Usage::files}) {
    const std::uint64_t used = std::min(space.total.*part, *usage_.*part);
    space.free.*part = std::min(space.free.*part, space.total.*part - used);
    space.total.*part = used + space.free.*part;
  }
  return space;
}

Result<void> Folder::admit(Usage more, std::uint64_t on_disk) {
  const auto find_shortage = [&]() -> Result<std::string> {
    if (limits_.quota) {
      TRY(count());
      const Usage& most = *limits_.quota;
      // A new name may make its folder larger.
      if ((more.bytes != 0 || more.files != 0) && usage_->bytes + more.bytes > most.bytes)
        return fmt::format("the volume is full: it may hold {}", format_size(most.bytes));
      if (more.files != 0 && usage_->files + more.files > most.files)
        return fmt::format("the volume is full: it may hold {} files", most.files);
    }
    const Usage free = TRY(space_on_disk(top_, limits_)).free;
    return on_disk > free.bytes || more.files > free.files ? "the host's disk is full" : "";
  };
  if (TRY(find_shortage()).empty()) return {};
  purge_unlinked(0s);
  const std::string shortage = TRY(find_shortage());
  if (shortage.empty()) return {};
  return Failure(Error{Fault::no_space, shortage, ENOSPC});
}

void Folder::account(Usage added, Usage removed) {
  if (!usage_) return;
  for (const auto part : {&Usage::bytes, &Usage::files}) {
    *usage_.*part += added.*part;
    *usage_.*part -= std::min(*usage_.*part, removed.*part);
  }
}

void Folder::drop_unlinked(const std::string& name) {
  const Result<Node> node = Node::at(unlinked_, name);
  if (node && ::unlinkat(unlinked_.get(), name.c_str(), 0) == 0)
    account({}, {node->status.st_nlink == 1 ? bytes_for(node->status) : 0, 1});
}

void Folder::purge_unlinked(std::chrono::seconds age) {
  const auto visit = [&](const Fd& folder, auto /*trail*/, const FolderEntry& entry) {
    const Result<Node> node = Node::at(folder, entry.name);
    if (node && !nodes_.is_held(node->id) &&
        node->status.st_ctime + age.count() <= wall_clock_ms() / 1000) {
      drop_unlinked(entry.name);
    }
    return true;
  };
  if (unlinked_) best_effort(walk(unlinked_, {visit}));
}

Result<Fd> Folder::find(const std::string& path) const {
  return open_beneath(top_, path.empty() ? "." : path, O_PATH);
}

Result<Fd> Folder::open(const Fd& file, int access, bool overrides) {
  const mode_t mode = TRY(status_of(file)).st_mode;
  if (!S_ISREG(mode) && !S_ISDIR(mode))
    return Failure(Error{Fault::invalid, "it is neither a plain file nor a folder", EINVAL});
  const Path path = file.proc_path();
  // The kernel would leave these to a writer that is root.
  if (access != O_RDONLY && S_ISREG(mode) && (mode & kSetIdBits) != 0) TRY(set_mode(file, mode));
  // A lease of the host's owner must not make us wait.
  Fd opened(::open(path.c_str(), access | O_CLOEXEC | O_NONBLOCK));
  if (!opened && errno == EACCES && overrides) {
    const std::scoped_lock lock(mutex_);
    const mode_t own = TRY(status_of(file)).st_mode;
    if (!set_mode(file, own | S_IRUSR | S_IWUSR)) return system_failure(EACCES, "open a file");
    opened = Fd(::open(path.c_str(), access | O_CLOEXEC | O_NONBLOCK));
    TRY(set_mode(file, own));
  }
  if (!opened) return fail_errno("open a file");
  return opened;
}

Result<void> Folder::set_mode(const Fd& file, mode_t mode) {
  const mode_t type = TRY(status_of(file)).st_mode;
  if (S_ISLNK(type) || S_ISCHR(type) || S_ISBLK(type))
    return system_failure(EPERM, "set the mode of a link or a device");
  if (::chmod(file.proc_path().c_str(), safe_mode(type, mode)) != 0)
    return fail_errno("set a file's mode");
  return {};
}

Result<Node> Folder::make(const Fd& parent, const std::string& name, mode_t mode,
                          const std::string& target) {
  TRY(check_name(name));
  const std::scoped_lock lock(mutex_);
  if (Node::at(parent, name)) return system_failure(EEXIST, "make " + name);
  const Usage more{S_ISREG(mode) ? 0 : kCountedBlock, 1};
  TRY(admit(more, kCountedBlock));
  const Usage before = usage_of_parents({&parent}, {&top_, &unlinked_});
  if (make_entry(parent, name.c_str(), mode, target) != 0) return fail_errno("make {}", name);
  account(more, {});
  account(usage_of_parents({&parent}, {&top_, &unlinked_}), before);
  const Fd file = TRY(open_beneath(parent, name, O_PATH));
  // Some file systems have neither owners nor modes.
  if (::geteuid() == 0) std::ignore = ::fchownat(file.get(), "", owner_, group_, AT_EMPTY_PATH);
  if (!S_ISLNK(mode)) best_effort(set_mode(file, mode));
  const Node node = TRY(Node::at(file));
  nodes_.note(node.id, TRY(Node::at(parent)).id, name);
  return node;
}

Result<Node> Folder::link(const Fd& file, const Fd& parent, const std::string& name) {
  TRY(check_name(name));
  const std::scoped_lock lock(mutex_);
  const mode_t mode = TRY(status_of(file)).st_mode;
  if ((mode & kSetIdBits) != 0 || S_ISCHR(mode) || S_ISBLK(mode))
    return system_failure(EPERM, "link to a device or a set-ID file");
  TRY(admit({0, 1}, kCountedBlock));
  const Usage before = usage_of_parents({&parent}, {&top_, &unlinked_});
  // This follows the link in /proc, and no further.
  if (::linkat(AT_FDCWD, file.proc_path().c_str(), parent.get(), name.c_str(), AT_SYMLINK_FOLLOW) !=
      0) {
    return fail_errno("make {}", name);
  }
  account({0, 1}, {});
  account(usage_of_parents({&parent}, {&top_, &unlinked_}), before);
  const Node node = TRY(Node::at(file));
  nodes_.note(node.id, TRY(Node::at(parent)).id, name);
  return node;
}

/// `change` is the system call that takes the name from whatever has it.
Result<void> Folder::take_name(const Fd& parent, const std::string& name,
                               const std::function<int()>& change) {
  const std::optional<Node> node = TRY(if_found(Node::at(parent, name)));
  const bool is_last = node && (S_ISDIR(node->status.st_mode) || node->status.st_nlink == 1);
  const std::string kept_as = Nodes::name_when_unlinked(node ? node->id : 0);
  const bool is_kept = is_last && unlinked_ && nodes_.is_held(node->id);
  if (is_kept && ::linkat(parent.get(), name.c_str(), unlinked_.get(), kept_as.c_str(), 0) != 0)
    return fail_errno("remove {}", name);
  if (change() != 0) {
    const Failure failure = fail_errno("remove or replace {}", name);
    if (is_kept) ::unlinkat(unlinked_.get(), kept_as.c_str(), 0);
    return failure;
  }
  if (node && !is_kept) account({}, {is_last ? bytes_for(node->status) : 0, 1});
  if (is_last) nodes_.note_gone(node->id);
  return {};
}

Result<void> Folder::remove(const Fd& parent, const std::string& name, bool is_folder) {
  TRY(check_name(name));
  const std::scoped_lock lock(mutex_);
  const Usage before = usage_of_parents({&parent}, {&top_, &unlinked_});
  TRY(take_name(parent, name, [&] {
    return ::unlinkat(parent.get(), name.c_str(), is_folder ? AT_REMOVEDIR : 0);
  }));
  account(usage_of_parents({&parent}, {&top_, &unlinked_}), before);
  return {};
}

Result<void> Folder::rename(const Fd& parent, const std::string& name, const Fd& new_parent,
                            const std::string& new_name, unsigned flags) {
  TRY(check_name(name));
  TRY(check_name(new_name));
  // A whiteout would be a device.
  if (flags != 0 && flags != RENAME_NOREPLACE && flags != RENAME_EXCHANGE)
    return system_failure(EINVAL, "rename in that way");
  const std::scoped_lock lock(mutex_, nodes_.renaming);
  const Node moved = TRY(Node::at(parent, name));
  const std::optional<Node> other = TRY(if_found(Node::at(new_parent, new_name)));
  if (!other && limits_.quota) {
    // A folder's growth is known only afterwards, so it stops once it has passed the quota.
    TRY(count());
    if (usage_->bytes > limits_.quota->bytes) TRY(admit({kCountedBlock, 0}, 0));
  }
  const Usage before = usage_of_parents({&parent, &new_parent}, {&top_, &unlinked_});
  const auto change = [&] {
    return ::renameat2(parent.get(), name.c_str(), new_parent.get(), new_name.c_str(), flags);
  };
  if (flags == 0 && other && other->id != moved.id) {
    TRY(take_name(new_parent, new_name, change));
  } else if (change() != 0) {
    return fail_errno("rename {}", name);
  }
  account(usage_of_parents({&parent, &new_parent}, {&top_, &unlinked_}), before);
  nodes_.note(moved.id, TRY(Node::at(new_parent)).id, new_name);
  if (flags == RENAME_EXCHANGE && other) nodes_.note(other->id, TRY(Node::at(parent)).id, name);
  return {};
}

/// `change` makes the file at most `end` long, and writes `written` bytes of it.
Result<void> Folder::change_length(const Fd& file, std::uint64_t end, std::uint64_t written,
                                   const std::function<Result<void>()>& change) {
  const struct stat before = TRY(status_of(file));
  const std::uint64_t had = bytes_for(before);
  const std::uint64_t growth = std::max(bytes_for_length(end), had) - had;
  // Nothing would count it.
  if (growth != 0 && unlinked_ && before.st_nlink == 0)
    return Failure(Error{Fault::conflict, "the file or its volume has been removed", ESTALE});
  const bool has_holes = before.st_blocks * 512 < before.st_size;
  if (growth != 0 || (has_holes && written != 0)) TRY(admit({growth, 0}, written));
  const Result<void> changed = change();
  const struct stat after = TRY(status_of(file));
  if (after.st_nlink != 0) account({bytes_for(after), 0}, {had, 0});
  // Other guests tell a change by its time, and the kernel's clock for files is coarse.
  if (changed && std::tie(after.st_mtim.tv_sec, after.st_mtim.tv_nsec) <=
                     std::tie(before.st_mtim.tv_sec, before.st_mtim.tv_nsec)) {
    std::array<timespec, 2> times{{{0, UTIME_OMIT}, {}}};
    ::clock_gettime(CLOCK_REALTIME, &times[1]);
    ::futimens(file.get(), times.data());
  }
  return changed;
}

Result<void> Folder::write(const Fd& file, std::uint64_t offset, std::string_view data) {
  TRY(check_range(offset, data.size()));
  const std::scoped_lock lock(mutex_);
  return change_length(file, offset + data.size(), data.size(),
                       [&] { return file.write_at(offset, data); });
}

Result<void> Folder::append(const Fd& file, std::string_view data,
                            const std::function<Result<void>(std::uint64_t)>& before) {
  const std::scoped_lock lock(mutex_);
  const std::uint64_t end = TRY(file.size());
  return change_length(file, end + data.size(), data.size(), [&]() -> Result<void> {
    TRY(before(end));
    // The host's owner may be appending too.
    for (std::string_view rest = data; !rest.empty();) {
      // NOLINTNEXTLINE(*-const-cast): an iovec is not const even when it is only read
      const iovec piece{const_cast<char*>(rest.data()), rest.size()};
      const ssize_t written = ::pwritev2(file.get(), &piece, 1, 0, RWF_APPEND);
      if (written <= 0) return fail_errno("append to a file");
      rest.remove_prefix(written);
    }
    return {};
  });
}

Result<void> Folder::resize(const Fd& file, std::uint64_t length) {
  TRY(check_range(0, length));
  const std::scoped_lock lock(mutex_);
  return change_length(file, length, 0, [&] { return file.resize(length); });
}

Result<void> Folder::allocate(const Fd& file, int mode, std::uint64_t offset,
                              std::uint64_t length) {
  TRY(check_range(offset, length));
  const bool frees = mode == (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE);
  if (mode != 0 && mode != FALLOC_FL_KEEP_SIZE && !frees)
    return system_failure(EOPNOTSUPP, "allocate in that way");
  const std::scoped_lock lock(mutex_);
  // Blocks past the end would not be counted.
  const std::uint64_t end =
      mode == 0 ? offset + length : std::min(offset + length, TRY(file.size()));
  if (end <= offset) return {};
  return change_length(file, end, frees ? 0 : end - offset, [&]() -> Result<void> {
    if (::fallocate(file.get(), mode, static_cast<off_t>(offset),
                    static_cast<off_t>(end - offset)) != 0) {
      return fail_errno("allocate room");
    }
    return {};
  });
}

Result<void> Folder::hold(NodeId id, Fd file) {
  const std::scoped_lock lock(mutex_);
  // It would take up room that is no longer counted.
  if (unlinked_ && TRY(status_of(file)).st_nlink == 0) return system_failure(ESTALE, "open a file");
  nodes_.hold(id, std::move(file));
  return {};
}

std::shared_ptr<void> Folder::await_guest() {
  last_adoption_ = Clock::now();
  ++awaited_guests_;
  return {nullptr, [folder = shared_from_this()](void*) { --folder->awaited_guests_; }};
}

/// More guests may be about to be adopted, and one may never answer.
bool Folder::gives_locks() const {
  return Clock::now() - (awaited_guests_ == 0 ? 2s : 30s) > last_adoption_.load();
}

void Folder::let_go(NodeId id) {
  const std::scoped_lock lock(mutex_);
  if (nodes_.let_go(id) && unlinked_) drop_unlinked(Nodes::name_when_unlinked(id));
}

}  // namespace unclone::volume
