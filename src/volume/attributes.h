// What one guest is told about the files of one mount, and what it may therefore have cached.
//
// Files have no owners, as a daemon without root could not give them any: whoever asks is told that
// the file is theirs.
#pragma once

#include <linux/fuse.h>

#include "volume/nodes.h"

namespace unclone::volume {

class Attributes {
 public:
  fuse_attr_out show(const Node& node, const fuse_in_header& caller);
  fuse_entry_out show_entry(const Node& node, const fuse_in_header& caller);

  /// Whether it differs from what was last shown.
  bool has_changed(const Node& node) const;
  /// Whether the pages that the guest has cached since it last opened the file are still good.
  bool note_open(const Node& node);

 private:
  struct Stamps {
    std::uint64_t shown = 0;
    std::uint64_t opened = 0;
  };

  Stamps& stamps_of(NodeId id);

  /// A file that is not here counts as changed.
  std::unordered_map<NodeId, Stamps> stamps_;
};

/// `wanted` has R_OK, W_OK and X_OK, and the owner's bits decide.
Result<void> check_access(const Node& node, const fuse_in_header& caller, unsigned wanted);

}  // namespace unclone::volume
