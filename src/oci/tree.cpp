#include "oci/tree.h"

#include <fnmatch.h>

#include <algorithm>

#include "base/io/wait.h"
#include "base/text/text.h"
#include "oci/bounds.h"
#include "oci/tar.h"

namespace unclone::oci {
namespace {

constexpr std::string_view kWhiteout = ".wh.";
constexpr std::string_view kOpaque = ".wh..wh..opq";

bool is_whiteout(std::string_view name) {
  return name.starts_with(kWhiteout);
}

std::span<const std::string_view> parent_of(std::span<const std::string_view> names) {
  return names.first(names.size() - 1);
}

Node* child_of(const Node* folder, std::string_view name) {
  if (folder == nullptr) return nullptr;
  const auto child = folder->children.find(name);
  return child == folder->children.end() ? nullptr : child->second;
}

Result<void> check_name(std::string_view name) {
  if (name.size() <= kLongestName) return {};
  return fail(Fault::invalid, "a name is longer than {} bytes", kLongestName);
}

}  // namespace

// Past 4 TiB, block numbers would need a feature that the layer's ext4 does not have.
Allowance::Allowance(std::uint64_t largest) : largest_(std::min(largest, 4096 * kGiB)) {}

Result<void> Allowance::take_entry(std::size_t text, std::uint64_t room) {
  if (room > largest_) return past_size_limit(largest_);
  room_ += (room + kPageSize - 1) / kPageSize * kPageSize;
  text_ += text;
  if (room_ > largest_) return past_size_limit(largest_);
  if (++entries_ > kMostEntries) {
    return fail(Fault::too_large, "the image has more than {} entries", kMostEntries);
  }
  if (text_ > kMostEntryText) {
    return fail(Fault::too_large, "the image has more than {} of names and attributes",
                format_size(kMostEntryText));
  }
  return {};
}

Result<void> Allowance::take_unpacked(std::uint64_t bytes) {
  unpacked_ += bytes;
  if (unpacked_ > largest_) return past_size_limit(largest_);
  return {};
}

struct Tree::Walk {
  /// From the root to where the walk stands.
  std::vector<Node*> folders;
  /// The names still to pass. The next is last.
  std::vector<std::string_view> ahead;
  int links = 0;
  std::size_t names_from_links = 0;

  Result<void> follow(std::string_view target) {
    const std::vector<std::string_view> names = split(target, '/');
    names_from_links += names.size();
    if (++links > kMostLinksFollowed || names_from_links > kDeepestPath) {
      return fail(Fault::invalid, "too many symbolic links are on the way");
    }
    if (target.starts_with('/')) folders.resize(1);
    ahead.insert(ahead.end(), names.rbegin(), names.rend());
    return {};
  }
};

/// Passes one name, and returns whether it was there.
Result<bool> Tree::step(Walk& walk, Missing missing) {
  const std::string_view name = walk.ahead.back();
  walk.ahead.pop_back();
  if (name == ".." && walk.folders.size() > 1) walk.folders.pop_back();
  if (name == "." || name == "..") return true;
  Node* next = child_of(walk.folders.back(), name);
  if (next != nullptr && S_ISLNK(next->inode.mode)) {
    TRY(walk.follow(next->inode.target));
    return true;
  }
  if (walk.folders.size() >= kDeepestPath) {
    return fail(Fault::invalid, "folders are nested more than {} deep", kDeepestPath);
  }
  if (next == nullptr || !next->is_folder()) {
    if (missing == Missing::give_up) return false;
    TRY(check_name(name));
    TRY(allowance_->take_entry(name.size(), kPageSize));
    next = &nodes_.emplace_back();
    walk.folders.back()->children[std::string(name)] = next;
  }
  walk.folders.push_back(next);
  return true;
}

Result<Node*> Tree::find_folder(Names names, Missing missing) {
  Walk walk{.folders = {&nodes_.front()}, .ahead = {names.rbegin(), names.rend()}};
  while (!walk.ahead.empty()) {
    if (!TRY(step(walk, missing))) return nullptr;
  }
  return walk.folders.back();
}

Node* Tree::find(std::string_view path) {
  const std::vector<std::string_view> names = names_along(path);
  if (names.empty()) return nullptr;
  return child_of(find_folder(parent_of(names), Missing::give_up).value_or(nullptr), names.back());
}

/// Where a folder replaces a link, the whiteouts in it must not reach what the link pointed to.
void Tree::unlink_for_folder(const Entry& entry) {
  const std::vector<std::string_view> names = names_along(entry.path);
  if (names.empty() || !entry.same_as.empty() || !S_ISDIR(entry.inode.mode)) return;
  Node* const folder = find_folder(parent_of(names), Missing::give_up).value_or(nullptr);
  const Node* const old = child_of(folder, names.back());
  if (old != nullptr && !old->is_folder()) folder->children.erase(std::string(names.back()));
}

void Tree::apply_whiteout(const Entry& entry) {
  const std::vector<std::string_view> names = names_along(entry.path);
  if (names.empty() || !is_whiteout(names.back())) return;
  Node* const folder = find_folder(parent_of(names), Missing::give_up).value_or(nullptr);
  if (folder == nullptr) return;
  if (names.back() == kOpaque) folder->children.clear();
  folder->children.erase(std::string(names.back().substr(kWhiteout.size())));
}

Result<void> Tree::add(Entry& entry, Node* linked_below) {
  const std::vector<std::string_view> names = names_along(entry.path);
  const bool is_folder = entry.same_as.empty() && S_ISDIR(entry.inode.mode);
  if (names.empty()) {
    if (!is_folder) return fail(Fault::invalid, "the root must be a folder");
    nodes_.front().inode = std::move(entry.inode);
    return {};
  }
  if (std::ranges::any_of(names, is_whiteout)) return {};
  TRY(check_name(names.back()));
  Node* const folder = TRY(find_folder(parent_of(names), Missing::make));
  Node* node = child_of(folder, names.back());
  if (!entry.same_as.empty()) {
    node = find(entry.same_as);
    if (node == nullptr) node = linked_below;
    if (node == nullptr || node->is_folder()) {
      return fail(Fault::invalid, "a hard link to {}, which is no file of the image",
                  shown(entry.same_as));
    }
  } else {
    // Only folders merge. A file gets a new node, as the old one may have other names.
    if (node == nullptr || !node->is_folder() || !is_folder) node = &nodes_.emplace_back();
    node->inode = std::move(entry.inode);
  }
  folder->children[std::string(names.back())] = node;
  return {};
}

Result<void> Tree::add_layer(std::deque<Entry> entries) {
  // A layer can rename a lower file with a hard link and a whiteout.
  std::map<const Entry*, Node*> linked_below;
  for (const Entry& entry : entries) {
    TRY(check_interrupted());
    if (!entry.same_as.empty()) linked_below[&entry] = find(entry.same_as);
    unlink_for_folder(entry);
  }
  // Whiteouts act on the lower layers alone, wherever they stand in their own.
  for (const Entry& entry : entries) {
    TRY(check_interrupted());
    apply_whiteout(entry);
  }
  for (Entry& entry : entries) {
    TRY(check_interrupted());
    const Result<void> added = add(entry, entry.same_as.empty() ? nullptr : linked_below[&entry]);
    if (!added) return about(shown(entry.path), added);
  }
  return {};
}

void Tree::remove_matching(std::string_view pattern) {
  const std::vector<std::string_view> names = names_along(pattern);
  Node* const folder = find_folder(parent_of(names), Missing::give_up).value_or(nullptr);
  if (folder == nullptr) return;
  const std::string last(names.back());
  std::erase_if(folder->children, [&](const auto& child) {
    return ::fnmatch(last.c_str(), child.first.c_str(), 0) == 0;
  });
}

}  // namespace unclone::oci
