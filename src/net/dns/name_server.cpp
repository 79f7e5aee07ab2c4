#include "net/dns/name_server.h"

#include <algorithm>
#include <set>
#include <utility>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/udp.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>

#include "base/bytes.h"
#include "base/random.h"
#include "net/dns/resolver.h"
#include "net/name_space.h"
#include "wire/network.h"

namespace unclone::net {

namespace asio = boost::asio;

struct NameServer::Shared {
  const Fd* host;
  Path resolv_conf;
  asio::io_context context{1};
  asio::executor_work_guard<asio::io_context::executor_type> busy{context.get_executor()};
  std::once_flag started;
  std::thread thread;
};

namespace {

using asio::awaitable;
using asio::ip::tcp;
using asio::ip::udp;
using Code = boost::system::error_code;

constexpr std::size_t kLargestQuestion = 1024;
constexpr std::size_t kLargestDatagram = 4096;
constexpr auto kClientPatience = 10s;

// For each link.
constexpr int kMostWaiting = 64;
constexpr std::size_t kMostClients = 16;
constexpr auto kQuestionInterval = 5ms;
constexpr int kQuestionBurst = 500;

auto into(Code& code) {
  return asio::redirect_error(asio::use_awaitable, code);
}

/// Closes a socket after a time, unless it is dropped first.
class Watchdog {
 public:
  template <class Socket>
  Watchdog(const std::shared_ptr<Socket>& socket, Milliseconds patience)
      : timer_(socket->get_executor(), patience) {
    timer_.async_wait([socket](Code code) {
      if (!code) std::ignore = socket->close(code);
    });
  }

 private:
  asio::steady_timer timer_;
};

/// Empty at the end of the stream, and for a message past the limit.
awaitable<std::string> read_framed(tcp::socket& socket, std::size_t limit) {
  Code code;
  std::uint16_t size = 0;
  co_await asio::async_read(socket, asio::buffer(&size, sizeof size), into(code));
  if (code || ntohs(size) > limit) co_return std::string();
  std::string message(ntohs(size), '\0');
  co_await asio::async_read(socket, asio::buffer(message), into(code));
  if (code) message.clear();
  co_return message;
}

/// A failure shows in the next read.
awaitable<void> write_framed(tcp::socket& socket, std::string message) {
  message.insert(0, bytes_of(htons(static_cast<std::uint16_t>(message.size()))));
  Code code;
  co_await asio::async_write(socket, asio::buffer(message), into(code));
}

struct Reply {
  std::string bytes;
  std::optional<Answer> answer;
};

/// A socket for each question, so that each has a random port.
awaitable<Reply> ask_by_udp(asio::io_context& context, asio::ip::address server,
                            const Question& question) {
  const auto id = static_cast<std::uint16_t>(random_number());
  const auto socket = std::make_shared<udp::socket>(context);
  const Watchdog watchdog(socket, kServerPatience);
  Code code;
  std::ignore = socket->connect({server, kDnsPort}, code);
  if (!code) socket->send(asio::buffer(question.for_server(id)), 0, code);
  Reply reply;
  while (!code && !reply.answer) {
    reply.bytes.resize(kLargestDatagram);
    const std::size_t size = co_await socket->async_receive(asio::buffer(reply.bytes), into(code));
    reply.bytes.resize(size);
    reply.answer = question.read(reply.bytes, id);
  }
  co_return reply;
}

awaitable<Reply> ask_by_tcp(asio::io_context& context, asio::ip::address server,
                            const Question& question) {
  const auto id = static_cast<std::uint16_t>(random_number());
  const auto socket = std::make_shared<tcp::socket>(context);
  const Watchdog watchdog(socket, kServerPatience);
  const tcp::endpoint endpoint(server, kDnsPort);
  Code code;
  Reply reply;
  co_await socket->async_connect(endpoint, into(code));
  if (code) co_return reply;
  co_await write_framed(*socket, question.for_server(id));
  reply.bytes = co_await read_framed(*socket, UINT16_MAX);
  reply.answer = question.read(reply.bytes, id);
  co_return reply;
}

/// Not one that would lead the proxy to itself, or to a cloud's metadata.
bool is_for_a_proxy(const std::string& name) {
  return name.find('.') != std::string::npos && one_host(name) == name && !Range::parse(name) &&
         std::ranges::none_of(std::array{".localhost", ".localdomain", ".local", ".internal"},
                              [&](const char* ending) { return name.ends_with(ending); });
}

/// One link's share of the server. Once it is started, only the server's thread touches it.
struct Desk {
  NameServer::Shared* shared;
  std::weak_ptr<Filter> filter;
  udp::socket datagrams{shared->context};
  tcp::acceptor listener{shared->context};
  std::set<std::shared_ptr<tcp::socket>> clients;
  int waiting = 0;
  /// When the questions so far will have been paid for.
  Clock::time_point paid;

  bool allows(const Question& question) const {
    const auto held = filter.lock();
    if (!held || !question.is_ordinary()) return false;
    if (held->resolves(question.name())) return true;
    held->refusals().tell(
        fmt::format("{}: {}", question.name(), held->why_unresolved(question.name())));
    return false;
  }

  bool has_room() {
    const Clock::time_point now = Clock::now();
    if (waiting == kMostWaiting || paid > now + kQuestionBurst * kQuestionInterval) return false;
    paid = std::max(paid, now) + kQuestionInterval;
    return true;
  }

  std::string pass_on(const Question& question, Reply reply) const {
    const auto held = filter.lock();
    if (!held) return question.error(DnsError::failure);
    const bool is_unknown = !reply.answer || reply.answer->failed || reply.answer->is_missing;
    if (is_unknown && held->has_hosts_proxy() && is_for_a_proxy(question.name())) {
      if (!question.wants_ipv4()) return question.made_up({});
      const Range address = stand_in_for(question.name());
      reply = {question.made_up(address), Answer{{question.name()}, {address}, 1min}};
    }
    if (!reply.answer || reply.answer->failed) return question.error(DnsError::failure);
    const auto learned = held->learn(*std::move(reply.answer));
    if (learned) return question.for_guest(std::move(reply.bytes));
    if (learned.error().fault != Fault::denied) return question.error(DnsError::failure);
    held->refusals().tell(question.name() + ": it is an alias of a name in the deny list");
    return question.error(DnsError::refused);
  }

  void close() {
    Code code;
    std::ignore = datagrams.close(code);
    std::ignore = listener.close(code);
    for (const auto& client : clients) std::ignore = client->close(code);
  }
};

awaitable<std::string> resolve(Desk& desk, const Question& question, bool by_tcp) {
  if (!desk.allows(question)) co_return question.error(DnsError::refused);
  if (!desk.has_room()) co_return question.error(DnsError::failure);
  ++desk.waiting;
  Reply reply;
  const auto ask = by_tcp ? ask_by_tcp : ask_by_udp;
  for (const std::string& server : name_servers_in(desk.shared->resolv_conf)) {
    reply = co_await ask(desk.shared->context, asio::ip::make_address(server), question);
    if ((reply.answer && !reply.answer->failed) || !desk.allows(question)) break;
  }
  --desk.waiting;
  co_return desk.pass_on(question, std::move(reply));
}

awaitable<void> answer_datagram(std::shared_ptr<Desk> desk, Question question, udp::endpoint from) {
  const std::string reply = co_await resolve(*desk, question, false);
  Code code;
  desk->datagrams.send_to(asio::buffer(reply), from, 0, code);
}

awaitable<void> serve_datagrams(std::shared_ptr<Desk> desk) {
  std::string buffer(kLargestQuestion, '\0');
  while (desk->datagrams.is_open()) {
    Code code;
    udp::endpoint from;
    const std::size_t size =
        co_await desk->datagrams.async_receive_from(asio::buffer(buffer), from, into(code));
    if (auto question = Question::parse(std::string_view(buffer).substr(0, size))) {
      asio::co_spawn(desk->shared->context, answer_datagram(desk, *std::move(question), from),
                     asio::detached);
    }
  }
}

awaitable<void> serve_client(std::shared_ptr<Desk> desk, std::shared_ptr<tcp::socket> client) {
  for (;;) {
    const Watchdog watchdog(client, kClientPatience);
    const std::string message = co_await read_framed(*client, kLargestQuestion);
    const auto question = Question::parse(message);
    if (!question) break;
    std::string reply = co_await resolve(*desk, *question, true);
    co_await write_framed(*client, std::move(reply));
  }
  desk->clients.erase(client);
}

awaitable<void> serve_clients(std::shared_ptr<Desk> desk) {
  while (desk->listener.is_open()) {
    Code code;
    const auto client = std::make_shared<tcp::socket>(desk->shared->context);
    co_await desk->listener.async_accept(*client, into(code));
    if (!desk->listener.is_open()) break;
    if (code) {
      // Out of descriptors, most likely; trying again at once would spin.
      asio::steady_timer pause(desk->shared->context, 100ms);
      co_await pause.async_wait(into(code));
    } else if (desk->clients.size() < kMostClients) {
      desk->clients.insert(client);
      asio::co_spawn(desk->shared->context, serve_client(desk, client), asio::detached);
    }
  }
}

class DeskPost final : public NameServer::Post {
 public:
  explicit DeskPost(std::shared_ptr<Desk> desk) : desk_(std::move(desk)) {}
  // NOLINTNEXTLINE(bugprone-exception-escape): posting throws only when memory has run out.
  ~DeskPost() override {
    asio::io_context& context = desk_->shared->context;
    asio::post(context, [desk = std::move(desk_)] { desk->close(); });
  }

  void start() override {
    if (std::exchange(started_, true)) return;
    asio::co_spawn(desk_->shared->context, serve_datagrams(desk_), asio::detached);
    asio::co_spawn(desk_->shared->context, serve_clients(desk_), asio::detached);
  }

 private:
  std::shared_ptr<Desk> desk_;
  bool started_ = false;
};

Result<Fd> bind_name_server(const Fd& name_space, int type) {
  constexpr std::string_view kPurpose = "open a sandbox's name server";
  Fd socket = TRY(open_socket(name_space, AF_INET, type, 0, kPurpose));
  const udp::endpoint at(asio::ip::make_address(std::string(wire::kNameServer)), kDnsPort);
  // The socket of the link's last owner may not be quite gone.
  const int on = 1;
  if (::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEPORT, &on, sizeof on) != 0 ||
      ::bind(socket.get(), at.data(), static_cast<socklen_t>(at.size())) != 0 ||
      (type == SOCK_STREAM && ::listen(socket.get(), kMostClients) != 0)) {
    return fail_errno("{}", kPurpose);
  }
  return socket;
}

template <class Socket, class Protocol>
Result<void> adopt_socket(Fd bound, Socket& socket, Protocol protocol) {
  Code code;
  if (socket.assign(protocol, bound.get(), code)) {
    return system_failure(code.value(), "watch a sandbox's name server");
  }
  bound.release();
  std::ignore = socket.non_blocking(true, code);
  return {};
}

}  // namespace

NameServer::NameServer(const Fd& host, Path resolv_conf)
    : shared_(new Shared{&host, std::move(resolv_conf)}) {}

NameServer::~NameServer() {
  shared_->context.stop();
  if (shared_->thread.joinable()) shared_->thread.join();
}

Result<std::unique_ptr<NameServer::Post>> NameServer::listen(
    const std::shared_ptr<Filter>& filter) {
  {
    const Visit visit = TRY(Visit::to(*shared_->host));
    std::call_once(shared_->started, [&] {
      shared_->thread = quiet_thread([shared = shared_.get()] { shared->context.run(); });
    });
  }
  // NOLINTNEXTLINE(modernize-make-shared): before Clang 16 it cannot make an aggregate.
  const std::shared_ptr<Desk> desk(new Desk{shared_.get(), filter});
  TRY(adopt_socket(TRY(bind_name_server(filter->name_space(), SOCK_DGRAM)), desk->datagrams,
                   udp::v4()));
  TRY(adopt_socket(TRY(bind_name_server(filter->name_space(), SOCK_STREAM)), desk->listener,
                   tcp::v4()));
  return std::make_unique<DeskPost>(desk);
}

}  // namespace unclone::net
