// The files that one guest has open in one mount.
//
// Holding a file keeps it through its removal, and saves finding it. A guest that is past its
// allowance of descriptors loses only that.
#pragma once

#include "volume/folder.h"

namespace unclone::volume {

/// The descriptors of one guest. All guests together get a quarter of the process's. Another
/// quarter is kept for the first few of each, so that no guest is left without locks by others.
class Allowance {
 public:
  static constexpr std::size_t kMost = 2048;
  static constexpr std::size_t kFirstFew = 64;

  /// Null if there are not as many left. They return when it is dropped.
  std::shared_ptr<void> take(std::size_t count);

 private:
  std::size_t taken_ = 0;
};

class OpenFiles {
 public:
  OpenFiles(const Mount& mount, Allowance& allowance, std::stop_token stop)
      : mount_(mount), allowance_(allowance), stop_(std::move(stop)) {}
  OpenFiles(const OpenFiles&) = delete;
  OpenFiles& operator=(const OpenFiles&) = delete;
  ~OpenFiles();

  /// Opened for reading at least. The descriptor is good until the next call.
  Result<const Fd*> use(NodeId id, bool for_writing);
  bool is_held(NodeId id) const { return held_.contains(id); }
  void close(NodeId id);
  void note_captured();
  /// Closes the last file if it is not held, as its room is not counted after a removal.
  void end_use() { passing_ = Fd(); }

 private:
  struct Held {
    std::shared_ptr<void> allowed;
    Fd file;
    bool is_writable = false;
  };

  const Mount& mount_;
  Allowance& allowance_;
  const std::stop_token stop_;
  std::map<NodeId, Held> held_;
  Fd passing_;
};

}  // namespace unclone::volume
