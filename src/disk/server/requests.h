// Answers the kernel's requests for a FUSE file system whose one file is a disk.
//
// The kernel caches nothing of that file, so a write that has returned is in the top, and VMs share
// the host's cache of their deltas.
#pragma once

#include "disk/server/overlay.h"

namespace unclone::disk {

/// One for each thread. What it asks for comes from a VMM, which is not trusted.
class Requests {
 public:
  Requests(const Fd& device, Overlay& disk) : device_(&device), disk_(&disk) {}

  /// Waits for one. Fails with EINTR at a signal, and with ENODEV once the file is closed.
  Result<void> take();
  void answer();

 private:
  using Buffer = std::array<char, kMiB>;

  void reply(int error_number, std::string_view body = {}) const;
  template <class Body>
  void reply_with(const Body& body) const;
  void reply_to_change(const Result<void>& outcome, std::string_view body = {}) const;
  void read(Extent range);
  bool splice(const Overlay::Pieces& pieces, std::uint64_t length);

  const Fd* device_;
  Overlay* disk_;
  std::unique_ptr<Buffer> buffer_ = std::make_unique_for_overwrite<Buffer>();
  std::size_t length_ = 0;
  std::uint64_t unique_ = 0;
  /// Large reads go through it, which saves a copy.
  std::optional<Pipe> pipe_;
};

}  // namespace unclone::disk
