// Opens TCP connections to sandboxes' ports, through their agents.
#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <map>
#include <mutex>

#include "http/message.h"
#include "service/capacity/dial_limit.h"
#include "service/operations/resume.h"
#include "wire/connections.h"

namespace unclone::service {

/// One connection. Dropping it disconnects.
class PortConnection final : public http::Upstream {
 public:
  /// `permit` is held until the agent has let go of the connection.
  PortConnection(std::shared_ptr<Instance> instance, std::shared_ptr<void> permit)
      : instance_(std::move(instance)), permit_(std::move(permit)) {}
  ~PortConnection() override;

  Result<void> connect(std::uint16_t port);

  void receive(std::function<void(Result<std::string>)> done) override;
  void send(std::string data, bool last, std::function<void(Result<void>)> done) override;
  void end_in_order() override { orderly_ = true; }

 private:
  std::shared_ptr<Instance> instance_;
  std::shared_ptr<void> permit_;
  std::uint64_t id_ = random_number();
  bool orderly_ = false;
};

class Dialer {
 public:
  Dialer(catalog::Database& database, InstanceTable& instances, const SandboxLocks& locks,
         const Resume& resume)
      : database_(&database), instances_(&instances), locks_(&locks), resume_(&resume) {}

  /// Blocks until the server has accepted. A parked sandbox is resumed first, if the port's rule
  /// says so.
  Result<std::unique_ptr<PortConnection>> dial(const SandboxId& id, std::uint16_t port);
  /// All of that but the connection.
  Result<std::shared_ptr<Instance>> reach(const SandboxId& id, std::uint16_t port);

 private:
  /// What the connections of one sandbox share.
  struct Line {
    /// They are counted apart from other streams, so that the visitors of a public port cannot keep
    /// the owner from running a command.
    std::atomic<std::size_t> connections = 0;
    /// Valid while one of them waits for the sandbox to run. Guarded by the dialer's mutex.
    std::shared_future<Result<void>> arrival;
  };

  Result<std::shared_ptr<Line>> count_connection(const SandboxId& id);
  Result<std::shared_ptr<Instance>> reach(Line& line, const SandboxId& id, std::uint16_t port);
  Result<void> settle(const SandboxId& id, bool wake);

  catalog::Database* database_;
  InstanceTable* instances_;
  const SandboxLocks* locks_;
  const Resume* resume_;
  DialLimit dials_;
  std::mutex mutex_;
  std::map<SandboxId, std::weak_ptr<Line>> lines_;
};

}  // namespace unclone::service
