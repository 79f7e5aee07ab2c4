// Takes a guest's memory for a snapshot, and keeps the guest paused for as little of that as it
// can.
//
// Mostly the snapshot gets the guest's image and patch, and one more delta of the pages that were
// written since. When the patch has grown large, it gets a new image instead, to which the guest
// moves too. Where the host tracks writes, the bulk is copied while the guest still runs.
#pragma once

#include "sandbox/capture_options.h"
#include "vm/guest.h"

namespace unclone::sandbox {

class MemoryCapture {
 public:
  /// The guest runs.
  static Result<MemoryCapture> begin(vm::Guest& guest, const CaptureOptions& options);
  /// The guest is paused.
  Result<void> take_rest();
  /// The guest may run again. Gives both it and the snapshot their image and patch.
  Result<void> finish(snapshots::Snapshot& snapshot) &&;

 private:
  explicit MemoryCapture(vm::Guest& guest) : guest_(&guest) {}

  /// Adds to `pending_`, and returns whether the host tracks writes.
  Result<bool> find_written();
  Result<void> choose_form(const CaptureOptions& options);
  Result<void> copy_unwritten();
  Result<void> copy_pending();
  Result<void> move_to_new_image();

  vm::Guest* guest_;
  bool flattens_ = false;
  /// The new image or delta.
  Fd file_;
  Extents pending_;
  /// The pages in `file_` that were read from the guest.
  Extents copied_;
  /// What was pending at the pause, unless it flattens.
  Pages last_;
  bool last_is_exact_ = false;
  std::shared_ptr<const snapshots::MemoryImage> new_image_;
};

}  // namespace unclone::sandbox
