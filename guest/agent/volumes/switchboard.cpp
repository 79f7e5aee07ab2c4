#include "agent/volumes/switchboard.h"

#include <functional>
#include <thread>

#include "agent/processes/limits.h"
#include "agent/stale_secrets.h"
#include "agent/volumes/relay.h"

namespace unclone::agent {
namespace {

class Switchboard {
 public:
  Switchboard(Port host, std::shared_ptr<Mailbox> agent, Window window)
      : host_(std::move(host)), agent_(std::move(agent)), relay_(std::move(window)) {}

  [[noreturn]] void run(wire::Frame first) {
    best_effort(take_priority());
    take(std::move(first));
    for (;;) {
      while (std::optional<wire::Frame> frame = host_.next_call()) take(*std::move(frame));
      advance();
      std::vector<pollfd> fds = {host_.interest(), host_.arrivals(), agent_->replies.interest()};
      int timeout = is_silent_ ? -1 : relay_.watch(fds);
      if (host_.needs_retry() && (timeout < 0 || timeout > Port::kRetryMs))
        timeout = Port::kRetryMs;
      ::poll(fds.data(), fds.size(), timeout);
      if (fds[0].revents != 0 || host_.needs_retry()) host_.receive();
      if (fds[1].revents != 0) host_.accept();
      if (fds[2].revents != 0) pass_on_replies();
    }
  }

 private:
  using Chore = std::function<Result<void>()>;

  void advance() {
    const bool is_idle = !is_silent_ && relay_.advance(host_);
    if (is_idle && settling_ && settling_->is_dropped) {
      relay_.wipe_slots();
      forget_past();
      host_.reply<wire::Done>(std::exchange(settling_, std::nullopt)->call, wire::Done());
      is_silent_ = true;
    }
    host_.flush();
  }

  void forget_past() {
    if (!thorough_) return;
    host_.forget_past();
    clear_stale_copies();
  }

  void pass_on_replies() {
    for (Mailbox::Reply& reply : agent_->replies.take_all()) {
      if (reply.conversation != conversation_) continue;
      if (settling_ && reply.frame.call == settling_->call) {
        settling_->is_dropped = reply.frame.kind == wire::Kind::reply;
        if (settling_->is_dropped) continue;
      }
      if (reply.frame.call == thorough_) {
        host_.flush();
        forget_past();
      }
      host_.send(std::move(reply.frame));
    }
  }

  void take(wire::Frame frame) {
    is_silent_ = false;
    if (wire::concerns_volumes(frame.kind)) {
      const Result<void> taken = take_own(frame);
      if (!taken) host_.reply<wire::Done>(frame.call, Failure(taken.error()));
      return;
    }
    // The host has given the capture up.
    if (settling_ && settling_->is_dropped) host_.reply<wire::Done>(settling_->call, wire::Done());
    settling_.reset();
    if (frame.kind == wire::Kind::hello) {
      host_.start_over(wire::decode<wire::Hello>(frame.payload).value_or(wire::Hello()).nonce);
      relay_.forget_host();
      ++conversation_;
    }
    if (frame.kind == wire::Kind::renew && !relay_.is_attached()) best_effort(relay_.attach({}));
    if (frame.kind == wire::Kind::quiesce || frame.kind == wire::Kind::hello) thorough_.reset();
    if (frame.kind == wire::Kind::quiesce &&
        wire::decode<wire::Quiesce>(frame.payload).value_or(wire::Quiesce()).thorough) {
      thorough_ = frame.call;
    }
    agent_->calls.put(std::move(frame));
  }

  Result<void> take_own(const wire::Frame& frame) {
    if (frame.kind == wire::Kind::serve_volumes) {
      relay_.serve(frame.call, TRY(wire::decode<wire::ServeVolumes>(frame.payload)), host_);
    } else if (frame.kind == wire::Kind::attach_volumes) {
      host_.reply(frame.call, relay_.attach(TRY(wire::decode<wire::AttachVolumes>(frame.payload))));
    } else if (frame.kind == wire::Kind::place_volumes) {
      place(frame.call);
    } else {
      drop_caches(frame.call, TRY(wire::decode<wire::DropVolumeCaches>(frame.payload)));
    }
    return {};
  }

  void place(std::uint32_t call) {
    Relay::Mounts added;
    for (const auto& mount : relay_.mounts()) {
      if (!std::exchange(mount->is_placed, true)) added.push_back(mount);
    }
    if (added.empty()) return host_.reply<wire::Done>(call, wire::Done());
    start(call, [added]() -> Result<void> {
      for (const auto& mount : added) TRY(mount->place());
      return {};
    });
  }

  void drop_caches(std::uint32_t call, const wire::DropVolumeCaches& request) {
    std::map<std::shared_ptr<VolumeMount>, std::vector<std::uint64_t>> open;
    for (const auto& mount : relay_.mounts()) open[mount] = mount->open_nodes();
    if (request.settle) settling_ = Settling{call};
    start(call, [open, names = request.names, mounts = relay_.mounts()]() -> Result<void> {
      for (const auto& [mount, nodes] : open) TRY(mount->drop_caches(nodes));
      for (const wire::CachedName& name : names) {
        if (name.mount < mounts.size()) mounts[name.mount]->expire(name);
      }
      return {};
    });
  }

  /// For what waits for the volumes.
  void start(std::uint32_t call, Chore chore) {
    std::thread([agent = agent_, conversation = conversation_, call,
                 work = std::move(chore)]() mutable {
      const Result<wire::Done> done = work().map([] { return wire::Done(); });
      work = nullptr;
      agent->replies.put({conversation, Port::frame_for(call, done)});
    }).detach();
  }

  struct Settling {
    std::uint32_t call = 0;
    bool is_dropped = false;
  };

  Port host_;
  const std::shared_ptr<Mailbox> agent_;
  Relay relay_;
  /// The greetings that have passed. The agent's own thread counts them too.
  std::uint64_t conversation_ = 0;
  std::optional<Settling> settling_;
  /// The call of the latest Quiesce, if the guest has had secrets.
  std::optional<std::uint32_t> thorough_;
  bool is_silent_ = false;
};

}  // namespace

Result<void> start_switchboard(Port& port, wire::Frame first) {
  Window window = TRY(Window::make());
  const auto mailbox = std::make_shared<Mailbox>();
  if (!mailbox->calls.works() || !mailbox->replies.works()) return fail_errno("make a mailbox");
  auto board =
      std::make_unique<Switchboard>(std::exchange(port, Port(mailbox)), mailbox, std::move(window));
  std::thread(&Switchboard::run, std::move(board), std::move(first)).detach();
  return {};
}

}  // namespace unclone::agent
