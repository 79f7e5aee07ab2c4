#include "service/operations/dialer.h"

#include "base/io/wait.h"
#include "image/interpreter.h"

namespace unclone::service {
namespace {

static_assert(http::Upstream::kLargestPiece <= wire::kMaxSegment);

Failure parked_for_good(const SandboxId& id, std::uint16_t port) {
  return fail(Fault::conflict,
              "sandbox {0} is parked; resume it, or let requests do that with 'unclone port {0} "
              "{1} --wake'",
              id, port);
}

/// How long to wait for a server to listen. The code interpreter's is started again if it ends, and
/// the SDKs do not try twice.
Milliseconds time_to_listen(const SandboxRecord& sandbox, std::uint16_t port) {
  const std::optional<catalog::Blueprint>& blueprint = sandbox.details.blueprint;
  const bool returns =
      port == image::kInterpreterPort && blueprint && blueprint->start_up &&
      std::ranges::any_of(blueprint->start_up->starts, &image::Start::keeps_running);
  return returns ? 45s : 0s;
}

}  // namespace

PortConnection::~PortConnection() {
  // So a guest that does not answer, or a capture, cannot make calls pile up in the channel.
  instance_->post(wire::Disconnect{id_, orderly_},
                  [permit = permit_](const Result<wire::Done>&) {});
}

Result<void> PortConnection::connect(std::uint16_t port) {
  const auto promise = std::make_shared<std::promise<Result<wire::Done>>>();
  std::future<Result<wire::Done>> answer = promise->get_future();
  instance_->post(wire::Connect{id_, port},
                  [promise](Result<wire::Done> done) { promise->set_value(std::move(done)); });
  if (answer.wait_for(vm::kCallTimeout) != std::future_status::ready) {
    return fail(Fault::timeout, "port {} did not accept the connection within {}", port,
                format_duration(vm::kCallTimeout));
  }
  const Result<wire::Done> done = answer.get();
  if (done) return {};
  return Failure(instance_->death().value_or(Error{Fault::guest, done.error().message}));
}

void PortConnection::receive(std::function<void(Result<std::string>)> done) {
  instance_->post(wire::Receive{id_}, [done = std::move(done)](Result<wire::Received> received) {
    if (!received) return done(fail(Fault::guest, "{}", received.error().message));
    done(std::move(received->data));
  });
}

void PortConnection::send(std::string data, bool last, std::function<void(Result<void>)> done) {
  instance_->post(wire::Send{id_, std::move(data), last}, telling(std::move(done)));
}

Result<std::unique_ptr<PortConnection>> Dialer::dial(const SandboxId& id, std::uint16_t port) {
  const std::shared_ptr<Line> line = TRY(count_connection(id));
  const SandboxRecord record = TRY(catalog::get_sandbox(*database_, id));
  const std::shared_ptr<void> dialing = TRY(dials_.take(record.tenant));
  const Deadline patience = time_to_listen(record, port);
  for (bool again = true;;) {
    const std::shared_ptr<Instance> instance = TRY(reach(*line, id, port));
    auto connection = std::make_unique<PortConnection>(instance, line);
    const Result<void> connected = connection->connect(port);
    if (connected) return connection;
    // A park or a rollback may have been under way, and nothing has been sent yet.
    if (instance->death() && std::exchange(again, false)) continue;
    if (instance->death() || patience.passed()) return Failure(connected.error());
    TRY(back_off(200ms));
  }
}

Result<std::shared_ptr<Instance>> Dialer::reach(const SandboxId& id, std::uint16_t port) {
  const std::string tenant = TRY(catalog::get_sandbox(*database_, id)).tenant;
  const std::shared_ptr<Line> line = TRY(count_connection(id));
  const std::shared_ptr<void> dialing = TRY(dials_.take(tenant));
  std::shared_ptr<Instance> instance = TRY(reach(*line, id, port));
  if (instance->outlasts_capture()) return instance;
  return reach(*line, id, port);
}

Result<std::shared_ptr<Dialer::Line>> Dialer::count_connection(const SandboxId& id) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(lines_, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<Line> line = lines_[id].lock();
  if (!line) lines_[id] = line = std::make_shared<Line>();
  if (line->connections >= wire::kMostConnections) {
    return fail(Fault::busy, "the sandbox's ports have {} open connections, which is the limit",
                wire::kMostConnections);
  }
  ++line->connections;
  return std::shared_ptr<Line>(line.get(), [line](Line*) { --line->connections; });
}

Result<std::shared_ptr<Instance>> Dialer::reach(Line& line, const SandboxId& id,
                                                std::uint16_t port) {
  // The later rounds are for a request that has waited with one whose port wakes nothing.
  constexpr int kMostRounds = 4;
  for (int round = 0;; ++round) {
    const SandboxRecord record = TRY(catalog::get_sandbox(*database_, id));
    const bool wake = rule_of(record, port).wakes;
    if (record.state == State::parked && !wake) return parked_for_good(id, port);
    if (record.state != State::parked && record.state != State::running) return wrong_state(record);
    std::shared_ptr<Instance> instance = instances_->find(id);
    const bool runs = record.state == State::running && instance;
    if (runs && (round > 0 || !instance->death())) return instance;
    if (round == kMostRounds) return fail(Fault::busy, "sandbox {} is changing its state", id);

    // One does it for all: only a few may queue for a sandbox's lock.
    std::packaged_task<Result<void>()> job([&] { return settle(id, wake); });
    std::unique_lock lock(mutex_);
    const bool first = !line.arrival.valid();
    if (first) line.arrival = job.get_future();
    const std::shared_future<Result<void>> arrival = line.arrival;
    lock.unlock();
    if (first) {
      job();
      lock.lock();
      line.arrival = {};
    }
    TRY(Result<void>(arrival.get()));
  }
}

/// Waits for the end of what is being done to the sandbox, and resumes it if it is then parked.
Result<void> Dialer::settle(const SandboxId& id, bool wake) {
  const auto parked = [&]() -> Result<bool> {
    return TRY(locks_->lock(id, {State::running, State::parked})).record.state == State::parked;
  };
  if (!TRY(parked()) || !wake) return {};
  const Result<SandboxRecord> resumed = (*resume_)(id);
  // Its owner may have been quicker.
  if (resumed || !TRY(parked())) return {};
  // The cause may quote the guest's console, which is not for a public port's visitors.
  return fail(resumed.error().fault, "sandbox {} could not be woken; 'unclone resume' tells why",
              id);
}

}  // namespace unclone::service
