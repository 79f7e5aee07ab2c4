#include "diff/overlay.h"

#include <sys/stat.h>

#include <algorithm>

#include "base/text/text.h"

namespace unclone::diff {
namespace {

/// What the overlay has noted on a folder.
struct Marks {
  /// Takes them out of the attributes.
  static Marks take_from(Inode& inode) {
    Marks marks;
    std::erase_if(inode.attributes, [&](const auto& attribute) {
      const auto& [name, value] = attribute;
      if (name == "trusted.overlay.opaque") marks.is_opaque = value == "y";
      if (name == "trusted.overlay.redirect") marks.renamed_from = value;
      return name.starts_with("trusted.overlay.");
    });
    return marks;
  }

  /// It hides the folders of its name in lower layers.
  bool is_opaque = false;
  /// Its name in lower layers, or its whole path there.
  std::string renamed_from;
};

bool is_whiteout(const Inode& inode) {
  return S_ISCHR(inode.mode) && inode.device == 0;
}

}  // namespace

bool Node::is_folder() const {
  return S_ISDIR(inode.mode);
}

Result<Listing> list(const Node& folder) {
  Listing listing;
  for (const auto& [system, number] : folder.members)
    listing.emplace_back(system, TRY(system->entries(number)));
  return listing;
}

Result<Node> Overlay::root() const {
  Node node;
  for (FileSystem* const system : systems) node.members.push_back({system, TRY(system->top())});
  if (systems.empty()) return node;
  node.inode = TRY(systems.front()->inode(node.members.front().number));
  Marks::take_from(node.inode);
  return node;
}

Result<std::vector<Member>> Overlay::folder_beneath(const FileSystem* system,
                                                    std::string_view path) const {
  const Overlay lower{{std::ranges::find(systems, system) + 1, systems.end()}};
  std::optional<Node> node = TRY(lower.root());
  for (const std::string_view name : split(path, '/')) {
    node = TRY(lower.find(TRY(list(*node)), std::string(name)));
    if (!node || !node->is_folder()) return std::vector<Member>();
  }
  return std::move(node->members);
}

Result<std::optional<Node>> Overlay::find(const Listing& folder, std::string name) const {
  std::optional<Node> node;
  for (const auto& [system, entries] : folder) {
    const auto entry = entries.find(name);
    if (entry == entries.end()) continue;
    Inode inode = TRY(system->inode(entry->second));
    if (is_whiteout(inode) || (node && !S_ISDIR(inode.mode))) break;
    const Marks marks = Marks::take_from(inode);
    if (!node) node = Node{.inode = std::move(inode)};
    node->members.push_back({system, entry->second});
    if (!node->is_folder() || marks.is_opaque) break;
    if (marks.renamed_from.starts_with('/')) {
      const std::vector<Member> rest = TRY(folder_beneath(system, marks.renamed_from));
      node->members.insert(node->members.end(), rest.begin(), rest.end());
      break;
    }
    if (!marks.renamed_from.empty()) name = marks.renamed_from;
  }
  return node;
}

}  // namespace unclone::diff
