// Passes the kernel's requests for volumes to the host, and its answers back. It never waits.
//
// A request stays in its slot until it has been answered, by this host or by a later one.
#pragma once

#include <array>
#include <list>
#include <memory>

#include "agent/port.h"
#include "agent/volumes/mount.h"
#include "agent/volumes/window.h"
#include "base/deadline.h"

namespace unclone::agent {

class Relay {
 public:
  using Mounts = std::vector<std::shared_ptr<VolumeMount>>;

  explicit Relay(Window window) : window_(std::move(window)) {}

  void forget_host();
  bool is_attached() const { return is_attached_; }
  Result<wire::VolumesAttached> attach(const wire::AttachVolumes& request);
  const Mounts& mounts() const { return mounts_; }

  void serve(std::uint32_t call, const wire::ServeVolumes& request, Port& port);
  /// Adds what to poll for, and returns the timeout.
  int watch(std::vector<pollfd>& fds) const;
  /// Fills the free slots. True if the kernel has no request left, and the host has none.
  bool advance(Port& port);
  /// Of what passed through the slots, nothing is left.
  void wipe_slots();

 private:
  struct Request {
    std::shared_ptr<VolumeMount> mount;
    fuse_in_header header{};
    bool is_last = false;
    bool is_interrupted = false;
    Milliseconds pause{5};
  };
  struct Slot {
    std::optional<std::uint32_t> call;
    std::optional<Request> request;
    std::size_t used = 0;
  };
  /// A request for a lock that somebody else has.
  struct PutOff {
    Request request;
    std::string bytes;
    Deadline due;
  };

  bool fill(std::size_t slot);
  bool read_request(const std::shared_ptr<VolumeMount>& mount, std::size_t slot);
  void interrupt(const VolumeMount& mount, std::uint64_t unique);
  void end_interrupted();

  Window window_;
  Mounts mounts_;
  bool is_attached_ = false;
  std::array<Slot, wire::kVolumeSlots> slots_;
  std::list<PutOff> put_off_;
  /// So that a busy mount starves no other.
  std::size_t next_mount_ = 0;
};

}  // namespace unclone::agent
