#include "volume/nodes.h"

#include <fcntl.h>

#include <array>
#include <climits>

#include "volume/walk.h"

namespace unclone::volume {
namespace {

constexpr std::size_t kMostRecentNames = 50'000;
constexpr int kInodeBits = 40;
constexpr NodeId kInodeMask = (NodeId{1} << kInodeBits) - 1;

NodeId fold_inode(std::uint64_t inode) {
  return (inode ^ (inode >> kInodeBits << 16)) & kInodeMask;
}

Failure is_nowhere() {
  return system_failure(ESTALE, "find a file");
}

}  // namespace

Result<Node> Node::at(const Fd& place, const std::string& name) {
  Node node;
  if (::fstatat(place.get(), name.c_str(), &node.status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) != 0)
    return fail_errno("examine {}", name);
  // FNV-1a, as snapshots hold the result.
  std::uint64_t hash = 0xcbf29ce484222325;
  const auto add = [&](std::uint64_t value) { hash = (hash ^ value) * 0x100000001b3; };
  add(node.status.st_mode & S_IFMT);
  // A handle has the inode's generation. Not every file system has handles.
  alignas(file_handle) std::array<unsigned char, sizeof(file_handle) + MAX_HANDLE_SZ> room{};
  auto* const handle = reinterpret_cast<file_handle*>(room.data());
  handle->handle_bytes = MAX_HANDLE_SZ;
  if (int mount = 0;
      ::name_to_handle_at(place.get(), name.c_str(), handle, &mount, AT_EMPTY_PATH) == 0) {
    for (const unsigned char byte : std::span(room).subspan(sizeof *handle, handle->handle_bytes))
      add(byte);
  } else if (struct statx more{};
             ::statx(place.get(), name.c_str(), AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH, STATX_BTIME,
                     &more) == 0) {
    add(more.stx_btime.tv_sec);
    add(more.stx_btime.tv_nsec);
  }
  // FUSE gives 0 and 1 meanings of their own.
  const NodeId use = ((hash ^ (hash >> 32)) % ((NodeId{1} << (64 - kInodeBits)) - 1)) + 1;
  node.id = (use << kInodeBits) | fold_inode(node.status.st_ino);
  return node;
}

void Nodes::put(NodeId id, Name name) {
  if (recent_.size() >= kMostRecentNames) older_ = std::exchange(recent_, {});
  recent_[id] = std::move(name);
}

void Nodes::note(NodeId id, NodeId parent, const std::string& name) {
  const std::scoped_lock lock(mutex_);
  put(id, {parent, name, {}});
}

void Nodes::note_gone(NodeId id) {
  const std::scoped_lock lock(mutex_);
  put(id, {0, {}, Clock::now() + 10s});
}

std::optional<Nodes::Name> Nodes::recall(NodeId id) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = recent_.find(id); found != recent_.end()) return found->second;
  const auto old = older_.extract(id);
  if (!old) return std::nullopt;
  put(id, old.mapped());
  return old.mapped();
}

Result<Fd> Nodes::open_by_name(NodeId id) {
  const std::shared_lock no_renames(renaming);
  std::string path;
  for (NodeId part = id; part != top_id_;) {
    const std::optional<Name> name = recall(part);
    if (!name || name->parent == 0 || path.size() >= PATH_MAX) return is_nowhere();
    path.insert(0, path.empty() ? name->text : name->text + "/");
    part = name->parent;
  }
  Result<Fd> file = open_beneath(top_, path.empty() ? "." : path, O_PATH);
  if (!file && (file.error().fault == Fault::internal || file.error().fault == Fault::denied))
    return file;
  if (!file || TRY(Node::at(*file)).id != id) return is_nowhere();
  return file;
}

Result<Fd> Nodes::open_without_search(NodeId id) {
  {
    const std::scoped_lock lock(mutex_);
    if (const auto held = held_.find(id); held != held_.end()) {
      Fd copy(::fcntl(held->second.file.get(), F_DUPFD_CLOEXEC, 0));
      if (!copy) return fail_errno("open a file");
      return copy;
    }
  }
  Result<Fd> file = open_by_name(id);
  if (file || !unlinked_) return file;
  Result<Fd> kept = open_beneath(unlinked_, name_when_unlinked(id), O_PATH);
  return kept ? std::move(kept) : std::move(file);
}

Result<Fd> Nodes::open(NodeId id, const std::stop_token& stop) {
  Result<Fd> file = open_without_search(id);
  if (file || file.error().error_number != ESTALE) return file;
  find_all({id}, stop);
  return open_without_search(id);
}

Result<void> Nodes::note_trail(std::span<const std::string> trail) {
  Fd folder = TRY(open_beneath(top_, ".", O_PATH));
  NodeId parent = top_id_;
  for (const std::string& name : trail) {
    folder = TRY(open_beneath(folder, name, O_PATH));
    const NodeId id = TRY(Node::at(folder)).id;
    note(id, std::exchange(parent, id), name);
  }
  return {};
}

void Nodes::find_all(const std::set<NodeId>& ids, const std::stop_token& stop) {
  std::multimap<NodeId, NodeId> by_inode;
  for (const NodeId id : ids) {
    if (open_without_search(id)) continue;
    if (const auto name = recall(id); !name || name->gone_until < Clock::now())
      by_inode.emplace(id & kInodeMask, id);
  }
  if (by_inode.empty()) return;
  const auto visit = [&](const Fd& folder, std::span<const std::string> trail,
                         const FolderEntry& entry) {
    if (!by_inode.contains(fold_inode(entry.inode))) return !stop.stop_requested();
    const NodeId id = Node::at(folder, entry.name).value_or(Node()).id;
    if (std::erase_if(by_inode, [&](const auto& wanted) { return wanted.second == id; }) != 0) {
      best_effort(note_trail(trail));
      note(id, Node::at(folder).value_or(Node()).id, entry.name);
    }
    return !by_inode.empty();
  };
  if (!walk(top_, {visit}) || stop.stop_requested()) return;
  for (const auto& [inode, id] : by_inode) {
    if (!open_by_name(id)) note_gone(id);
  }
}

void Nodes::hold(NodeId id, Fd file) {
  const std::scoped_lock lock(mutex_);
  Held& held = held_[id];
  if (held.holders++ == 0) held.file = std::move(file);
}

bool Nodes::let_go(NodeId id) {
  const std::scoped_lock lock(mutex_);
  const auto held = held_.find(id);
  if (held == held_.end() || --held->second.holders != 0) return false;
  return !held_.extract(held).mapped().was_captured;
}

bool Nodes::is_held(NodeId id) {
  const std::scoped_lock lock(mutex_);
  return held_.contains(id);
}

void Nodes::note_captured(NodeId id) {
  const std::scoped_lock lock(mutex_);
  if (const auto held = held_.find(id); held != held_.end()) held->second.was_captured = true;
}

}  // namespace unclone::volume
