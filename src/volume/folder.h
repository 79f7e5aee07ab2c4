// A folder of the host's that guests may use: a volume, or one that the host's owner has named.
//
// Every name and mode that reaches it is distrusted. No link is followed, nothing but a plain file
// or a folder is opened, and all that takes up room goes through the quota. The usage is counted
// when it is first needed and kept up in memory, so a crash cannot make it wrong.
//
// A volume has its files in files/. One that loses its last name while a guest has it open moves to
// unlinked/, where no daemon is needed to keep it. If a snapshot may have it open, it stays there
// for a week, or until its room is needed.
#pragma once

#include <atomic>
#include <memory>

#include "volume/nodes.h"
#include "volume/quota.h"

namespace unclone::volume {

/// Any thread may use it. Errors carry their errno. A `parent` or a `file` is a descriptor that
/// came from this folder, and a `name` is one part of a path.
class Folder : public std::enable_shared_from_this<Folder> {
 public:
  /// `home` is the volume's own folder, which need not exist. It is durable when this returns.
  static Result<void> create_volume(const Path& home);
  /// However deep its tree is. A missing one is no error.
  static Result<void> destroy_volume(const Path& home);

  /// All who open one folder get the same object, which takes on the latest limits.
  static Result<std::shared_ptr<Folder>> open_volume(const Path& home, Limits limits);
  /// No part of `path` may be a link.
  static Result<std::shared_ptr<Folder>> open_host_folder(const Path& path, Limits limits);

  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() = default;

  /// The same in every process.
  const std::string& key() const { return key_; }
  Result<Usage> usage();
  Result<Space> space();

  /// With O_PATH, so it may be of any type, a link too. `path` is relative; empty is the top.
  Result<Fd> find(const std::string& path) const;
  /// Opens a plain file or a folder with O_RDONLY, or a plain file with O_RDWR. With `overrides`,
  /// the file's own mode does not stand in the way.
  Result<Fd> open(const Fd& file, int access, bool overrides = true);

  /// `mode` has the type: a plain file, a folder, a link to `target`, a FIFO or a socket.
  Result<Node> make(const Fd& parent, const std::string& name, mode_t mode,
                    const std::string& target = {});
  Result<Node> link(const Fd& file, const Fd& parent, const std::string& name);
  Result<void> remove(const Fd& parent, const std::string& name, bool is_folder);
  /// `flags` are those of renameat2.
  Result<void> rename(const Fd& parent, const std::string& name, const Fd& new_parent,
                      const std::string& new_name, unsigned flags = 0);
  /// No set-ID bit is ever set, and a folder stays open to its owner.
  static Result<void> set_mode(const Fd& file, mode_t mode);

  // These take a file that was opened with O_RDWR.
  Result<void> write(const Fd& file, std::uint64_t offset, std::string_view data);
  /// `before` hears where the data will go.
  Result<void> append(const Fd& file, std::string_view data,
                      const std::function<Result<void>(std::uint64_t)>& before);
  Result<void> resize(const Fd& file, std::uint64_t length);
  Result<void> allocate(const Fd& file, int mode, std::uint64_t offset, std::uint64_t length);

  /// A guest has the file open, until `let_go`.
  Result<void> hold(NodeId id, Fd file);
  void let_go(NodeId id);
  Nodes& nodes() { return nodes_; }

  /// For a guest that has run on through a restart. No lock is given out until the result has been
  /// dropped, so that the guest gets its own back first.
  std::shared_ptr<void> await_guest();
  bool gives_locks() const;

 private:
  Folder(Fd top, const Node& node, Fd unlinked, std::string key);
  static Result<std::shared_ptr<Folder>> share(const Path& path, const Path& unlinked,
                                               Limits limits);

  // All of these need the mutex.
  Result<void> count();
  Result<void> admit(Usage more, std::uint64_t on_disk);
  void account(Usage added, Usage removed);
  void drop_unlinked(const std::string& name);
  void purge_unlinked(std::chrono::seconds age);
  Result<void> change_length(const Fd& file, std::uint64_t end, std::uint64_t written,
                             const std::function<Result<void>()>& change);
  Result<void> take_name(const Fd& parent, const std::string& name,
                         const std::function<int()>& change);

  const Fd top_;
  const Fd unlinked_;
  const std::string key_;
  /// A daemon that runs as root gives new files to the owner of the top.
  const uid_t owner_;
  const gid_t group_;
  Nodes nodes_;
  std::mutex mutex_;
  Limits limits_;
  std::optional<Usage> usage_;
  std::atomic<Clock::time_point> last_adoption_{Clock::time_point::min()};
  std::atomic<int> awaited_guests_ = 0;
};

/// A name in a folder, which need not exist.
struct Place {
  Fd parent;
  std::string name;
};

struct Mount {
  std::shared_ptr<Folder> folder;
  /// In the guest. It is absolute, and lies in no other mount.
  std::string path;
  bool read_only = false;
};

/// Refuses all but one part of a path, and "." and "..".
Result<void> check_name(const std::string& name);

}  // namespace unclone::volume
