// All of one guest's volumes, for one conversation with its agent. See wire/volumes.h.
#pragma once

#include <deque>

#include "volume/server.h"
#include "volume/window.h"

namespace unclone::volume {

/// One thread at a time may use it. A failure means that the guest has broken the protocol.
class Session {
 public:
  Session(const std::vector<Mount>& mounts, Window window, const std::stop_token& stop);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() = default;

  /// Takes over the files that the guest has open, and their locks.
  Result<void> resume(std::span<const wire::OpenNode> open);
  /// Carries out the request in a slot, unless an earlier session has. Returns what ends it.
  Result<wire::ServeVolumes> serve(std::uint32_t slot, const wire::VolumeRequest& request);
  /// True if no lock is lost now.
  bool reclaim_locks();
  /// Once the workload is frozen.
  wire::DropVolumeCaches prepare_capture();

 private:
  Result<void> write_notebook();

  Window window_;
  Allowance allowance_;
  std::deque<Server> servers_;
  std::string notebook_;
};

}  // namespace unclone::volume
