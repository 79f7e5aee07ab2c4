// The process that serves a disk, as its owner sees it. Its VMM may have taken it over.
//
// It runs in a cell of its own, and can open nothing: it has the descriptors that it is sent, and
// may write only to its top. This process never reads or writes through it, and gives each order a
// deadline, so a server that is dead or stopped holds up nothing but its own VM.
#pragma once

#include "disk/disk.h"
#include "jail/cell.h"

namespace unclone::disk {

class ServerProcess {
 public:
  /// `top` is the name of an empty delta in `folder`, which is its own. Dropping it kills it.
  static Result<ServerProcess> start(const Path& folder, const DeltaId& top,
                                     const Options& options);
  /// One that an earlier process started. Dropping it leaves it running.
  explicit ServerProcess(Path folder) : folder_(std::move(folder)) {}
  static void end(const Path& folder);

  /// See server/orders.h. Returns the name of its top. After a failure the order may have been
  /// carried out, or may still be.
  Result<DeltaId> order(std::string_view verb, std::span<const Fd> files = {}) const;
  Attachment take_attachment() { return std::move(attachment_); }
  bool has_failed() const;

 private:
  Path folder_;
  std::unique_ptr<jail::Cell> cell_;
  Attachment attachment_;
};

}  // namespace unclone::disk
