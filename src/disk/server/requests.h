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
  /// `is_done` is called once for each request, as soon as nothing is left to do that takes long.
  Requests(const Fd& device, Overlay& disk, void (*is_done)())
      : device_(&device), disk_(&disk), is_done_(is_done) {}

  /// Waits for one. Fails with EINTR at a signal. Once the file is closed it fails with ENODEV, or
  /// with ECONNABORTED if a request was on its way just then.
  Result<void> take();
  void answer();

 private:
  using Buffer = std::array<char, kMiB>;

  void finish();
  void reply(int error_number, std::string_view body = {});
  template <class Body>
  void reply_with(const Body& body);
  void reply_to_change(const Result<void>& outcome, std::string_view body = {});
  void read(Extent range);
  bool splice(const Overlay::Pieces& pieces, std::uint64_t length);

  const Fd* device_;
  Overlay* disk_;
  void (*is_done_)();
  bool is_busy_ = false;
  std::unique_ptr<Buffer> buffer_ = std::make_unique_for_overwrite<Buffer>();
  std::size_t length_ = 0;
  std::uint64_t unique_ = 0;
  /// Large reads go through it, which saves a copy.
  std::optional<Pipe> pipe_;
};

}  // namespace unclone::disk
