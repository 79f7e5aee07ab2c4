#include "diff/compare.h"

#include <sys/stat.h>

#include <algorithm>

#include "diff/file_list.h"
#include "diff/overlay.h"
#include "diff/own_changes.h"

namespace unclone::diff {
namespace {

using MaybeNode = std::optional<Node>;

bool is_within(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/');
}

/// The names of both, each once. In the order of their inodes, the disks are read mostly forwards.
std::vector<std::string_view> names_in(const Listing& one, const Listing& other) {
  std::unordered_map<std::string_view, InodeNumber> numbers;
  for (const Listing* const listing : {&one, &other}) {
    for (const auto& [system, entries] : *listing) numbers.insert(entries.begin(), entries.end());
  }
  std::vector<std::pair<std::string_view, InodeNumber>> sorted(numbers.begin(), numbers.end());
  std::ranges::sort(sorted, {}, [](const auto& entry) { return entry.second; });
  std::vector<std::string_view> names;
  names.reserve(sorted.size());
  for (const auto& [name, number] : sorted) names.push_back(name);
  return names;
}

/// Walks both roots together, from the top down.
class Walk {
 public:
  Walk(const Comparison& comparison, Overlay before, Overlay after)
      : comparison_(&comparison), before_(before), after_(after) {}

  Result<Changes> run() && {
    const Result<void> walked = visit(TRY(before_.root()), TRY(after_.root()), 0);
    TRY(about(path_.empty() ? "/" : path_.substr(0, 200), walked));
    std::ranges::sort(found_.items, {}, &Change::path);
    return std::move(found_);
  }

 private:
  /// Whether those bytes are the same on both, as far as that is known without reading them.
  bool is_untouched(const Member& old, const Member& now, Extent bytes) const {
    if (!comparison_->before.disk || old.system != before_.systems.front() ||
        now.system != after_.systems.front()) {
      return false;
    }
    const Extents& may_differ = comparison_->may_differ;
    const auto next = std::ranges::upper_bound(may_differ, bytes.offset, {}, &Extent::end);
    return (next == may_differ.end() || next->offset >= bytes.end()) &&
           !old.system->medium.is_logged(bytes) && !now.system->medium.is_logged(bytes);
  }

  Result<bool> has_same_content(const Member& old, const Member& now, std::uint64_t size) const {
    const Runs old_runs = TRY(old.system->runs(old.number));
    const Runs new_runs = TRY(now.system->runs(now.number));
    for (Extent piece; piece.offset < size; piece.offset = piece.end()) {
      const Stretch was = Stretch::at(old_runs, piece.offset);
      const Stretch is = Stretch::at(new_runs, piece.offset);
      piece.length = std::min({was.length, is.length, size - piece.offset});
      if (!was.on_medium && !is.on_medium) continue;
      piece.length = std::min<std::uint64_t>(piece.length, Medium::kChunkSize);
      if (was.on_medium == is.on_medium && is_untouched(old, now, {*is.on_medium, piece.length}))
        continue;
      if (TRY(old.system->read(old_runs, piece)) != TRY(now.system->read(new_runs, piece)))
        return false;
    }
    return true;
  }

  static Result<std::pair<Inode, std::string>> read_hosts(Node node) {
    const auto [system, number] = node.members.front();
    const Extent whole{0, std::exchange(node.inode.size, 0)};
    return std::pair(node.inode,
                     without_own_host(TRY(system->read(TRY(system->runs(number)), whole))));
  }

  Result<bool> is_same(const Node& old, const Node& now) const {
    if (!S_ISREG(old.inode.mode) || !S_ISREG(now.inode.mode)) return old.inode == now.inode;
    if (path_ == kHostsFile && std::max(old.inode.size, now.inode.size) <= 16 * kMiB)
      return TRY(read_hosts(old)) == TRY(read_hosts(now));
    if (old.inode != now.inode) return false;
    return has_same_content(old.members.front(), now.members.front(), now.inode.size);
  }

  bool is_left_out() const {
    return is_renewed_or_mounted(path_) ||
           std::ranges::count(comparison_->scope.mounts, path_) > 0 ||
           (!comparison_->before.disk && is_written_at_boot(path_));
  }

  void note(ChangeKind kind, const Inode& inode) {
    if (!is_within(path_, comparison_->scope.path)) return;
    if (!comparison_->before.disk && S_ISDIR(inode.mode) && is_folder_made_at_boot(path_)) return;
    path_bytes_ += path_.size();
    if (found_.items.size() >= comparison_->scope.most || path_bytes_ > kMostPathBytes) {
      found_.truncated = true;
    } else {
      found_.items.push_back({path_.empty() ? "/" : path_, kind, inode.mode, inode.size});
    }
  }

  Result<void> visit_entries(const MaybeNode& old, const MaybeNode& now, std::size_t depth) {
    if (depth > kDeepestFolder)
      return fail(Fault::too_large, "its folders are nested more than {} deep", kDeepestFolder);
    const Listing were = old && old->is_folder() ? TRY(list(*old)) : Listing();
    const Listing are = now && now->is_folder() ? TRY(list(*now)) : Listing();
    const std::string& wanted = comparison_->scope.path;
    const std::size_t length = path_.size();
    for (const std::string_view name : names_in(were, are)) {
      if (found_.truncated) break;
      path_.append("/").append(name);
      if (is_left_out()) {
        ++left_out_;
      } else if (is_within(path_, wanted) || is_within(wanted, path_)) {
        const MaybeNode was = TRY(before_.find(were, std::string(name)));
        const MaybeNode is = TRY(after_.find(are, std::string(name)));
        if (was || is) TRY(visit(was, is, depth + 1));
      }
      path_.resize(length);
    }
    return {};
  }

  Result<void> visit(const MaybeNode& old, const MaybeNode& now, std::size_t depth) {
    // It is in the layers alone, and in the same ones.
    if (old && now && old->members == now->members) return {};
    const auto [noted, left_out] = std::pair(found_.items.size(), left_out_);
    if ((old && old->is_folder()) || (now && now->is_folder())) TRY(visit_entries(old, now, depth));
    if (old && now) {
      if (!TRY(is_same(*old, *now))) note(ChangeKind::changed, now->inode);
      return {};
    }
    // A folder that is there only to hold what is left out is left out too.
    if (left_out_ == left_out || found_.items.size() > noted)
      note(now ? ChangeKind::added : ChangeKind::removed, now ? now->inode : old->inode);
    return {};
  }

  const Comparison* comparison_;
  Overlay before_;
  Overlay after_;
  std::string path_;
  Changes found_;
  std::size_t path_bytes_ = 0;
  std::size_t left_out_ = 0;
};

}  // namespace

Result<Changes> compare(std::span<Medium> media, const Comparison& comparison) {
  std::vector<std::unique_ptr<FileSystem>> systems;
  systems.reserve(media.size());
  for (Medium& medium : media) systems.push_back(TRY(open_file_system(medium)));
  const auto highest_first = [&](const Root& root) {
    std::vector<FileSystem*> order;
    order.reserve(root.layers.size() + 1);
    for (const std::size_t layer : root.layers) order.push_back(systems.at(layer).get());
    if (root.disk) order.push_back(systems.at(*root.disk).get());
    std::ranges::reverse(order);
    return order;
  };
  const std::vector<FileSystem*> before = highest_first(comparison.before);
  const std::vector<FileSystem*> after = highest_first(comparison.after);
  return Walk(comparison, {before}, {after}).run();
}

}  // namespace unclone::diff
