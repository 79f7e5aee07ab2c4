#include "cli/tunnel.h"

#include <curl/curl.h>
#include <sys/socket.h>

#include <array>

#include "base/io/wait.h"
#include "base/text/units.h"
#include "http/parser.h"

namespace unclone::cli {
namespace {

constexpr std::size_t kTunnelPiece = 64 * kKiB;

/// How many bytes have moved. Empty if none can now; a read of 0 is the end.
using Moved = Result<std::optional<std::size_t>>;

struct LocalEnd {
  int socket;

  static Moved outcome(ssize_t count) {
    if (count >= 0) return static_cast<std::size_t>(count);
    if (errno == EAGAIN) return std::nullopt;
    return fail(Fault::interrupted, "the local program has gone");
  }
  Moved read(std::span<char> room) const {
    return outcome(::recv(socket, room.data(), room.size(), 0));
  }
  Moved write(std::string_view bytes) const {
    return outcome(::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL));
  }
};

struct DaemonEnd {
  explicit DaemonEnd(CURL* connected) : curl(connected) {
    curl_easy_getinfo(curl, CURLINFO_ACTIVESOCKET, &socket);
  }

  static Moved outcome(CURLcode code, std::size_t count) {
    if (code == CURLE_OK) return count;
    if (code == CURLE_AGAIN) return std::nullopt;
    return fail(Fault::guest, "the connection was cut");
  }
  Moved read(std::span<char> room) const {
    std::size_t count = 0;
    const CURLcode code = curl_easy_recv(curl, room.data(), room.size(), &count);
    return outcome(code, count);
  }
  Moved write(std::string_view bytes) const {
    std::size_t count = 0;
    const CURLcode code = curl_easy_send(curl, bytes.data(), bytes.size(), &count);
    return outcome(code, count);
  }

  CURL* curl;
  curl_socket_t socket = -1;
};

Result<void> wait_for_daemon(const DaemonEnd& daemon, short event, Deadline deadline) {
  pollfd entry{daemon.socket, event, 0};
  return wait_for_any({&entry, 1}, deadline, "the daemon");
}

Result<void> read_more(const DaemonEnd& daemon, std::string& input, Deadline deadline) {
  for (std::string room(kTunnelPiece, '\0');;) {
    const std::optional<std::size_t> got = TRY(daemon.read(room));
    if (got == 0U) return fail(Fault::internal, "the daemon closed the connection");
    if (got) {
      input.append(room, 0, *got);
      return {};
    }
    TRY(wait_for_daemon(daemon, POLLIN, deadline));
  }
}

}  // namespace

Result<Tunnel> Tunnel::open(const Client& daemon, const std::string& sandbox, std::uint16_t port) {
  Tunnel tunnel(daemon.another());
  const std::string request = TRY(tunnel.client_.connect_only(
      {.method = "GET",
       .path = {"sandboxes", sandbox, "ports", std::to_string(port), "tunnel"},
       .headers = {"Connection: Upgrade", "Upgrade: tcp"}}));
  const DaemonEnd end(tunnel.client_.handle());
  for (std::string_view rest = request; !rest.empty();) {
    TRY(wait_for_daemon(end, POLLOUT, 30s));
    rest.remove_prefix(TRY(end.write(rest)).value_or(0));
  }
  TRY(tunnel.read_answer());
  return tunnel;
}

Result<void> Tunnel::read_answer() {
  const Deadline deadline = 10min;  // The sandbox may have to be woken.
  const DaemonEnd daemon(client_.handle());
  std::string& input = down_.piece;
  http::ResponseParser parser("GET");
  http::ResponseHead head;
  while (!TRY(parser.read_head(input, head))) TRY(read_more(daemon, input, deadline));
  if (head.status == 101) return {};
  std::string body;
  while (parser.read_body(input, body) && !parser.done() && body.size() < kMiB &&
         read_more(daemon, input, deadline)) {
  }
  return http::error_from(Json::parse(body, nullptr, false), head.status);
}

/// Returns whether anything has moved.
template <class From, class To>
Result<bool> Tunnel::advance(Flow& flow, const From& from, const To& to) {
  if (flow.ended) return false;
  if (flow.piece.empty()) {
    flow.piece.resize(kTunnelPiece);
    const std::optional<std::size_t> got = TRY(from.read(flow.piece));
    flow.piece.resize(got.value_or(0));
    flow.ended = got == 0U;
    if (flow.ended) ::shutdown(to.socket, SHUT_WR);
    return got.has_value();
  }
  // TLS wants a write that could not go ahead repeated with the very same bytes.
  const std::size_t count =
      TRY(to.write(std::string_view(flow.piece).substr(flow.written))).value_or(0);
  flow.written += count;
  if (flow.written == flow.piece.size()) {
    flow.piece.clear();
    flow.written = 0;
  }
  return count > 0;
}

Result<void> Tunnel::carry(const Fd& local) {
  const LocalEnd program{local.get()};
  const DaemonEnd daemon(client_.handle());
  const auto interest = [](int socket, const Flow& from_it, const Flow& to_it) {
    const auto events = static_cast<short>((from_it.piece.empty() && !from_it.ended ? POLLIN : 0) |
                                           (to_it.piece.empty() ? 0 : POLLOUT));
    return pollfd{events == 0 ? -1 : socket, events, 0};
  };
  while (!up_.ended || !down_.ended) {
    TRY(check_interrupted());
    const bool went_down = TRY(advance(down_, daemon, program));
    const Result<bool> went_up = advance(up_, program, daemon);
    if (!went_up && (down_.ended || went_up.error().fault == Fault::interrupted))
      return Failure(went_up.error());
    // The server may have said why it takes no more.
    if (!went_up) up_ = {.ended = true};
    if (went_down || went_up.value_or(true)) continue;
    std::array fds = {interest(program.socket, up_, down_), interest(daemon.socket, down_, up_)};
    TRY(wait_for_any(fds, Deadline::never(), "data"));
  }
  return {};
}

}  // namespace unclone::cli
