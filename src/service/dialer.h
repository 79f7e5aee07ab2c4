// Opens TCP connections to sandboxes' ports, through their agents.
#pragma once

#include <future>

#include "service/dial_places.h"
#include "service/steps.h"
#include "wire/connections.h"

namespace unclone::service {

/// One connection. Dropping it disconnects.
class PortConnection {
 public:
  /// `place` is held until the agent has let go of the connection.
  PortConnection(std::shared_ptr<Resident> resident, std::shared_ptr<void> place)
      : resident_(std::move(resident)), place_(std::move(place)) {}
  PortConnection(const PortConnection&) = delete;
  PortConnection& operator=(const PortConnection&) = delete;
  ~PortConnection();

  Result<void> connect(std::uint16_t port);

  // One of each may be under way. `done` is called on any thread, and must not block.
  /// The data is empty once the server has ended its side.
  void receive(std::function<void(Result<std::string>)> done);
  /// At most wire::kMaxSegment.
  void send(std::string data, bool last, std::function<void(Result<void>)> done);

  /// Without this, the server sees a reset at the end.
  void end_in_order() { orderly_ = true; }

 private:
  std::shared_ptr<Resident> resident_;
  std::shared_ptr<void> place_;
  std::uint64_t id_ = random_number();
  bool orderly_ = false;
};

class Dialer {
 public:
  explicit Dialer(Service& service) : service_(&service) {}

  /// Blocks until the server has accepted. A parked sandbox is resumed first, if the port's rule
  /// says so.
  Result<std::unique_ptr<PortConnection>> dial(const SandboxId& id, std::uint16_t port);
  /// All of that but the connection.
  Result<std::shared_ptr<Resident>> reach(const SandboxId& id, std::uint16_t port);

 private:
  /// What the connections of one sandbox share.
  struct Line {
    /// They are counted apart from other streams, so that the visitors of a public port cannot keep
    /// the owner from running a command.
    std::atomic<std::size_t> connections = 0;
    /// Valid while one of them waits for the sandbox to run. Guarded by the dialer's mutex.
    std::shared_future<Result<void>> arrival;
  };

  Result<std::shared_ptr<Line>> take_place(const SandboxId& id);
  Result<std::shared_ptr<Resident>> reach(Line& line, const SandboxId& id, std::uint16_t port);
  Result<void> settle(const SandboxId& id, bool wake);

  Service* service_;
  DialPlaces dials_;
  std::mutex mutex_;
  std::map<SandboxId, std::weak_ptr<Line>> lines_;
};

}  // namespace unclone::service
