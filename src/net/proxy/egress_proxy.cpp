#include "net/proxy/egress_proxy.h"

#include <sys/epoll.h>

#include <atomic>
#include <list>

#include <boost/asio/ip/tcp.hpp>

#include "base/process/tasks.h"
#include "net/name_space.h"
#include "net/proxy/session.h"
#include "wire/network.h"

namespace unclone::net {
namespace {

// Each has three descriptors. Once the host has many, a link gets only its few.
constexpr std::size_t kMostSessionsOfALink = 1024;
constexpr std::size_t kFewSessions = 32;
constexpr std::size_t kManySessions = 8192;
constexpr std::size_t kMostSessions = 12288;

/// SO_ORIGINAL_DST, in both families. Its header does not go with the C library's.
constexpr int kOriginalDestination = 80;

Result<Fd> listen_inside(const Fd& name_space, std::string_view address) {
  constexpr std::string_view kPurpose = "open a sandbox's egress proxy";
  const boost::asio::ip::tcp::endpoint at(boost::asio::ip::make_address(std::string(address)),
                                          kEgressProxyPort);
  Fd socket = TRY(
      open_socket(name_space, at.protocol().family(), SOCK_STREAM | SOCK_NONBLOCK, 0, kPurpose));
  // The sockets of the link's last owner may not be quite gone.
  const int on = 1;
  if (::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEPORT, &on, sizeof on) != 0 ||
      ::setsockopt(socket.get(), IPPROTO_IP, IP_FREEBIND, &on, sizeof on) != 0 ||
      ::bind(socket.get(), at.data(), static_cast<socklen_t>(at.size())) != 0 ||
      ::listen(socket.get(), kMostSessionsOfALink) != 0) {
    return fail_errno("{}", kPurpose);
  }
  return socket;
}

Result<Session::Arrival> accept_diverted(const Fd& listener, bool v6) {
  Fd socket(::accept4(listener.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  boost::asio::ip::tcp::endpoint meant;
  auto size = static_cast<socklen_t>(meant.capacity());
  if (!socket || ::getsockopt(socket.get(), v6 ? IPPROTO_IPV6 : IPPROTO_IP, kOriginalDestination,
                              meant.data(), &size) != 0) {
    return fail_errno("take a connection");
  }
  const std::optional<Range> address = Range::parse(meant.address().to_string());
  if (!address || covers(forbidden_ranges(), *address)) return fail(Fault::denied, "not diverted");
  return Session::Arrival{std::move(socket), TRY(Alarm::create()), *address, meant.port()};
}

}  // namespace

struct EgressProxy::Shared {
  Shared(const Fd& host_space, Settings settings)
      : host(&host_space), commons{std::move(settings)} {}

  /// Calls `on_readable` on the proxy's thread, until `forget`.
  Result<void> watch(const Fd& socket, std::function<void()> on_readable) {
    const std::scoped_lock lock(mutex);
    if (!thread.joinable()) TRY(start());
    epoll_event wanted{EPOLLIN, {.fd = socket.get()}};
    if (::epoll_ctl(poller.get(), EPOLL_CTL_ADD, socket.get(), &wanted) != 0)
      return fail_errno("watch a sandbox's socket");
    watched[socket.get()] = std::move(on_readable);
    return {};
  }

  void forget(const Fd& socket) {
    const std::scoped_lock lock(mutex);
    if (watched.erase(socket.get()) > 0)
      ::epoll_ctl(poller.get(), EPOLL_CTL_DEL, socket.get(), nullptr);
  }

  /// The threads of sessions get their namespace from this one.
  Result<void> start() {
    poller = Fd(::epoll_create1(EPOLL_CLOEXEC));
    if (!poller) return fail_errno("start the egress proxy");
    stop.emplace(TRY(Alarm::create()));
    const Visit visit = TRY(Visit::to(*host));
    thread = quiet_thread([this, &alarm = *stop] {
      for (std::array ready{pollfd{poller.get(), POLLIN, 0}}; alarm.wait(ready, Deadline::never());)
        serve_one();
    });
    return {};
  }

  void serve_one() {
    epoll_event event{};
    if (::epoll_wait(poller.get(), &event, 1, 0) != 1) return;
    std::unique_lock lock(mutex);
    const auto found = watched.find(event.data.fd);  // NOLINT(*-union-access)
    if (found == watched.end()) return;
    const std::function<void()> on_readable = found->second;
    lock.unlock();
    on_readable();
  }

  const Fd* host;
  Commons commons;
  std::mutex mutex;
  Fd poller;
  std::optional<Alarm> stop;
  std::map<int, std::function<void()>> watched;
  std::thread thread;
  std::atomic<std::size_t> sessions = 0;
  /// Last, as it waits for the threads that use the rest.
  Tasks threads{kMostSessions};
};

struct EgressProxy::Entrance : std::enable_shared_from_this<Entrance> {
  Entrance(Shared& all, std::shared_ptr<Filter> links_filter)
      : shared(&all), filter(std::move(links_filter)) {}

  std::shared_ptr<const Oversight> current_oversight() {
    const std::scoped_lock lock(mutex);
    return oversight;
  }

  std::vector<std::shared_ptr<Session>> all_sessions() {
    const std::scoped_lock lock(mutex);
    return {sessions.begin(), sessions.end()};
  }

  void take_connection(bool v6) {
    Result<Session::Arrival> arrival = accept_diverted(listeners.at(v6 ? 1 : 0), v6);
    if (!arrival) {
      // Out of descriptors, most likely; trying again at once would spin.
      if (arrival.error().error_number == EMFILE || arrival.error().error_number == ENFILE)
        std::this_thread::sleep_for(50ms);
      return;
    }
    arrival->http2_ticket = http2_ticket;
    auto session = std::make_shared<Session>(
        shared->commons, filter, [this] { return current_oversight(); }, *std::move(arrival));
    std::unique_lock lock(mutex);
    if (is_closed) return;
    if (sessions.size() <
        (shared->sessions < kManySessions ? kMostSessionsOfALink : kFewSessions)) {
      const auto place = sessions.insert(sessions.end(), std::move(session));
      const auto serve = [self = shared_from_this(), place, &own = **place] {
        ++self->shared->sessions;
        own.run();
        --self->shared->sessions;
        const std::scoped_lock ending(self->mutex);
        self->sessions.erase(place);
      };
      if (shared->threads.start(serve)) return;
      sessions.erase(place);
    }
    lock.unlock();
    filter->refusals().tell(fmt::format("a connection: {}", explain(Reason::limit)));
  }

  Shared* shared;
  const std::shared_ptr<Filter> filter;
  /// For IPv4 and IPv6. They are opened when they are first needed.
  std::array<Fd, 2> listeners;
  const std::shared_ptr<void> http2_ticket = std::make_shared<bool>();

  std::mutex mutex;
  std::shared_ptr<const Oversight> oversight = std::make_shared<Oversight>();
  std::list<std::shared_ptr<Session>> sessions;
  bool is_closed = false;
};

EgressProxy::Post::~Post() {
  entrance_->shared->forget(entrance_->filter->refusal_log());
  for (const Fd& listener : entrance_->listeners) entrance_->shared->forget(listener);
  const std::scoped_lock lock(entrance_->mutex);
  entrance_->is_closed = true;
  for (const std::shared_ptr<Session>& session : entrance_->sessions) session->cut();
}

Result<void> EgressProxy::Post::prepare(std::shared_ptr<const Oversight> oversight, bool listens) {
  for (const bool v6 : {false, true}) {
    Fd& listener = entrance_->listeners.at(v6 ? 1 : 0);
    if (!listens || listener || (v6 && !kernel_has_ipv6())) continue;
    listener =
        TRY(listen_inside(entrance_->filter->name_space(), v6 ? wire::kGateway6 : wire::kGateway));
    Result<void> watched = entrance_->shared->watch(
        listener, [entrance = entrance_, v6] { entrance->take_connection(v6); });
    if (!watched) listener = Fd();
    TRY(std::move(watched));
  }
  entrance_->filter->refusals().set_listener(oversight->on_refusal);
  const std::scoped_lock lock(entrance_->mutex);
  entrance_->oversight = std::move(oversight);
  return {};
}

void EgressProxy::Post::review() {
  for (const std::shared_ptr<Session>& session : entrance_->all_sessions()) session->review();
}

EgressProxy::EgressProxy(const Fd& host, Settings settings)
    : shared_(std::make_unique<Shared>(host, std::move(settings))) {}

EgressProxy::~EgressProxy() {
  if (shared_->stop) shared_->stop->ring();
  if (shared_->thread.joinable()) shared_->thread.join();
}

Result<std::unique_ptr<EgressProxy::Post>> EgressProxy::attend(std::shared_ptr<Filter> filter) {
  if (filter->refusal_log()) {
    TRY(shared_->watch(filter->refusal_log(), [filter] {
      const NamesOf names_of = std::bind_front(&Filter::names_of, filter);
      for (const std::string& refusal : read_refusal_log(filter->refusal_log(), names_of))
        filter->refusals().tell(refusal);
    }));
  }
  return std::make_unique<Post>(std::make_shared<Entrance>(*shared_, std::move(filter)));
}

}  // namespace unclone::net
