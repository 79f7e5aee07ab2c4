// The numbers by which guests know a folder's files.
//
// A guest keeps them through snapshots and restarts of the daemon, so a number follows from the
// file alone: from its inode, and from which use of that inode it is. What is remembered here only
// saves a search. A number opens nothing that is not found beneath the folder.
#pragma once

#include <sys/stat.h>

#include <map>
#include <mutex>
#include <set>
#include <shared_mutex>
#include <stop_token>
#include <unordered_map>

#include "base/deadline.h"
#include "base/io/fd.h"

namespace unclone::volume {

using NodeId = std::uint64_t;

struct Node {
  /// Follows no link. Without a name, it is `place` itself.
  static Result<Node> at(const Fd& place, const std::string& name = {});

  NodeId id = 0;
  struct stat status{};
};

/// Any thread may use it. Its descriptors are opened with O_PATH.
class Nodes {
 public:
  /// `unlinked` may be closed. See Folder.
  Nodes(const Fd& top, NodeId top_id, const Fd& unlinked)
      : top_(top), top_id_(top_id), unlinked_(unlinked) {}

  static std::string name_when_unlinked(NodeId id) { return fmt::format("{:016x}", id); }

  NodeId top() const { return top_id_; }
  void note(NodeId id, NodeId parent, const std::string& name);
  void note_gone(NodeId id);

  /// Only if it still has the name under which it was last seen.
  Result<Fd> open_by_name(NodeId id);
  /// Wherever it is now. ESTALE if it is nowhere.
  Result<Fd> open(NodeId id, const std::stop_token& stop);
  /// Spares `open` a search for each of them.
  void find_all(const std::set<NodeId>& ids, const std::stop_token& stop);

  void hold(NodeId id, Fd file);
  /// True if nobody holds it now, and it was not held during a capture.
  bool let_go(NodeId id);
  bool is_held(NodeId id);
  void note_captured(NodeId id);

  /// Locked from a rename until it has been noted.
  std::shared_mutex renaming;

 private:
  struct Name {
    /// 0 if it is gone.
    NodeId parent = 0;
    std::string text;
    /// Until then it is not looked for.
    Clock::time_point gone_until;
  };
  struct Held {
    Fd file;
    std::size_t holders = 0;
    bool was_captured = false;
  };

  void put(NodeId id, Name name);
  std::optional<Name> recall(NodeId id);
  Result<Fd> open_without_search(NodeId id);
  Result<void> note_trail(std::span<const std::string> trail);

  const Fd& top_;
  const NodeId top_id_;
  const Fd& unlinked_;
  std::mutex mutex_;
  /// When the first is full it becomes the second, so what is not used is forgotten.
  std::unordered_map<NodeId, Name> recent_;
  std::unordered_map<NodeId, Name> older_;
  std::map<NodeId, Held> held_;
};

}  // namespace unclone::volume
