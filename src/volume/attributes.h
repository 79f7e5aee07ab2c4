// What one guest is told about the files of one mount, and what it may therefore have cached.
//
// Files have no owners, as a daemon without root could not give them any: whoever asks is told that
// the file is theirs.
#pragma once

#include <linux/fuse.h>

#include <deque>

#include "volume/nodes.h"
#include "wire/volumes.h"

namespace unclone::volume {

class Attributes {
 public:
  fuse_attr_out show(const Node& node, const fuse_in_header& caller);
  /// `caller` also names the folder.
  fuse_entry_out show_entry(const Node& node, const std::string& name,
                            const fuse_in_header& caller);
  void note_name(const Node& node, std::uint64_t parent, const std::string& name);
  /// Adds those that the guest still trusts, of folders and of the files that pass `is_open`.
  void list_names(std::uint32_t mount, const std::function<bool(NodeId)>& is_open,
                  std::vector<wire::CachedName>& names) const;

  /// Whether it differs from what was last shown.
  bool has_changed(const Node& node) const;
  /// Whether the pages that the guest has cached since it last opened the file are still good.
  bool note_open(const Node& node);

 private:
  struct Stamps {
    std::uint64_t shown = 0;
    std::uint64_t opened = 0;
  };

  struct ShownName {
    Deadline expiry;
    NodeId node = 0;
    bool is_folder = false;
    std::uint64_t parent = 0;
    std::string name;
  };

  Stamps& stamps_of(NodeId id);

  /// A file that is not here counts as changed.
  std::unordered_map<NodeId, Stamps> stamps_;
  /// Newest first.
  std::deque<ShownName> names_;
};

/// `wanted` has R_OK, W_OK and X_OK, and the owner's bits decide.
Result<void> check_access(const Node& node, const fuse_in_header& caller, unsigned wanted);

}  // namespace unclone::volume
