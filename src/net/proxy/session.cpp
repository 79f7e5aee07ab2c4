#include "net/proxy/session.h"

#include <algorithm>

#include "http/headers.h"

namespace unclone::net {
namespace {

using intercept::Opening;
using intercept::Wires;

constexpr Milliseconds kLongestOpening = 1min;
constexpr Milliseconds kLongestHandshake = 30s;
/// For the last bytes to a peer that reads slowly.
constexpr Milliseconds kLongestEnding = 1h;

}  // namespace

Session::Session(Commons& commons, std::shared_ptr<Filter> filter, RequestCheck::Overseer overseer,
                 Arrival arrival)
    : commons_(&commons),
      filter_(std::move(filter)),
      overseer_(std::move(overseer)),
      alarm_(std::move(arrival.alarm)),
      route_{commons.settings,   commons.sightings, *filter_,    alarm_,
             overseer_()->proxy, arrival.address,   arrival.port},
      guest_(std::move(arrival.socket), alarm_),
      http2_ticket_(std::move(arrival.http2_ticket)) {}

void Session::run() {
  if (!serve()) return guest_.deliver(2s);
  if (server_) server_->end_output();
  guest_.finish(kLongestEnding);
  if (server_) server_->finish(kLongestEnding);
}

Result<void> Session::serve() {
  const Opening opening = TRY(read_opening());
  switch (opening.protocol) {
    case Opening::Protocol::tls:
      return serve_tls(opening);
    case Opening::Protocol::http1:
      return converse(false, "", {});
    case Opening::Protocol::http2:
      if (may_use_http2()) return converse(true, "", {});
      return told("", fail(Fault::busy, "{}", explain(Reason::limit)));
    case Opening::Protocol::ssh:
      // Some forges serve it on port 443, and no web server takes it for a request.
      if (!filter_->why_refused(route_.address, route_.port, "", false)) return pass_on("");
      break;
    case Opening::Protocol::other:
      break;
  }
  const std::optional<std::string> why = why_refused(route_, "");
  return why ? told("", fail(Fault::denied, "{}", *why)) : pass_on("");
}

Result<Opening> Session::read_opening() {
  // Elsewhere the server may speak first, and the guest never.
  const bool guest_starts = is_web_port(route_.port) || filter_->intercepts_on(route_.port);
  if (!guest_starts) {
    const std::optional<std::string> why = why_refused(route_, "");
    TRY(told("", why ? fail(Fault::denied, "{}", *why) : dial("")));
  }
  std::optional<Opening> opening;
  const auto look = [&](Wires& wires) -> Result<bool> {
    wires.to_guest += std::exchange(wires.from_server, {});
    opening = Opening::read(wires.from_guest);
    return opening || wires.guest_ended || wires.server_ended;
  };
  TRY(pump(look, guest_starts ? Deadline(kLongestOpening) : Deadline::never()));
  // What might have become HTTP must not pass as something else because the server has half closed.
  if (!opening && !wires_.guest_ended) wires_.from_guest.clear();
  return opening.value_or(Opening());
}

Result<void> Session::serve_tls(const Opening& opening) {
  const std::string host =
      opening.server_name.empty() ? route_.address.address() : one_host(opening.server_name);
  const std::optional<std::string> why =
      host.empty() ? "the server's name in TLS is malformed" : why_refused(route_, host);
  if (why) {
    using namespace std::string_view_literals;
    constexpr std::string_view kAccessDenied = "\x15\x03\x03\x00\x02\x02\x31"sv;
    tell(host, *why);
    guest_.send(wires_.to_guest += kAccessDenied);
    return {};
  }
  note(Kind::closed_tls, host);
  std::vector<std::string> protocols = opening.application_protocols;
  std::erase_if(protocols, [](const std::string& one) { return one != "h2" && one != "http/1.1"; });
  // An offer of nothing but other protocols cannot carry a credential.
  const bool is_http = !protocols.empty() || opening.application_protocols.empty();
  if (is_http && filter_->intercepts(host, route_.port))
    return intercept_tls(host, std::move(protocols));
  return pass_on(host);
}

Result<void> Session::intercept_tls(const std::string& host, std::vector<std::string> protocols) {
  note(Kind::http, host);
  const std::shared_ptr<const intercept::Authority> authority = overseer_()->authority;
  if (!authority) return fail(Fault::conflict, "its credentials have just been revoked");
  if (std::ranges::count(protocols, "h2") > 0 && !may_use_http2()) std::erase(protocols, "h2");
  // The guest gets the protocol that the server chooses, so that nothing need be translated.
  const Result<void> reached = dial(host).and_then([&]() -> Result<void> {
    return server_->start_tls(TRY(commons_->tls.toward_server(host, protocols)),
                              std::exchange(wires_.from_server, {}), kLongestHandshake);
  });
  if (!reached) server_.reset();
  std::string protocol(server_ ? server_->application_protocol() : "");
  if (!reached && !protocols.empty()) protocol = std::ranges::max(protocols);
  if (protocol != "h2") held_ticket_.reset();
  Tls tls = TRY(commons_->tls.toward_guest(*authority, host, protocol));
  const Result<void> greeted =
      guest_.start_tls(std::move(tls), std::exchange(wires_.from_guest, {}), kLongestHandshake);
  if (!greeted && greeted.error().fault == Fault::unavailable)
    tell(host, "the guest's program may not trust Unclone's authority: " + greeted.error().message);
  TRY(greeted);
  // The first request may have come with the end of the handshake.
  guest_.receive(wires_.from_guest);
  return converse(protocol == "h2", host, reached ? std::nullopt : std::optional(reached.error()));
}

Result<void> Session::converse(bool is_http2, const std::string& tls_host,
                               std::optional<Error> unreachable) {
  RequestCheck check(route_, overseer_, tls_host);
  const UpstreamProxy* const taker =
      server_ || is_http2 || !tls_host.empty() ? nullptr : route_.taker_of_requests();
  const auto decide = [&](intercept::RequestHead& head) -> std::optional<intercept::Refusal> {
    if (unreachable) return intercept::Refusal{502, unreachable->message};
    if (std::optional<intercept::Refusal> refusal = check.admit(head)) return refusal;
    if (!server_) {
      Result<Stream> dialled =
          taker ? route_.dial_hosts_proxy() : route_.dial(check.host(), wires_.from_server);
      if (!dialled) return intercept::Refusal{502, dialled.error().message};
      server_.emplace(*std::move(dialled));
    }
    if (taker != nullptr) check.address_to(*taker, head);
    note(Kind::http, check.host());
    return std::nullopt;
  };
  const auto named = [&] { return tls_host.empty() ? check.host() : tls_host; };
  const auto admit = [&](intercept::RequestHead& head) {
    std::optional<intercept::Refusal> refusal = decide(head);
    if (refusal) {
      tell(named(), refusal->reason);
      refusal->reason = fmt::format("{}: {}", named().empty() ? route_.address.address() : named(),
                                    refusal->reason);
    }
    return refusal;
  };
  const intercept::Supervisor supervisor{
      admit, [&](const std::string& reason) { tell(named(), reason); }, &check.mask()};
  const std::unique_ptr<intercept::Conversation> conversation =
      is_http2 ? TRY(intercept::make_http2(supervisor)) : intercept::make_http1(supervisor);
  return pump([&](Wires& wires) { return conversation->advance(wires); }, Deadline::never());
}

Result<void> Session::pass_on(const std::string& host) {
  if (host.empty()) note(Kind::other, host);
  TRY(told(host, dial(host)));
  return pump(intercept::pass_through, Deadline::never());
}

Result<void> Session::dial(const std::string& host) {
  if (!server_) server_.emplace(TRY(route_.dial(host, wires_.from_server)));
  return {};
}

Result<void> Session::pump(const std::function<Result<bool>(Wires&)>& advance, Deadline deadline) {
  for (;;) {
    wires_.guest_ended = guest_.has_ended();
    wires_.server_ended = server_ && server_->has_ended();
    const Result<bool> is_over = advance(wires_);
    guest_.send(wires_.to_guest);
    if (server_) server_->send(wires_.to_server);
    if (guest_.is_broken() ||
        (wires_.server_ended && server_->is_broken() && !wires_.is_multiplexed))
      return fail(Fault::unavailable, "one side has reset the connection");
    if (TRY(is_over)) return {};
    if (wires_.is_half_closed) guest_.end_output();
    if (server_ && wires_.guest_ended && wires_.from_guest.empty()) server_->end_output();
    if (!TRY(await_input(deadline))) return {};
  }
}

/// False if nothing more can come or go.
Result<bool> Session::await_input(Deadline deadline) {
  const auto may_read = [&](const std::string& input, std::size_t own, std::size_t other) {
    return std::max({input.size(), other, wires_.is_multiplexed ? own : 0}) < Wires::kFull;
  };
  const std::size_t for_server = server_ ? server_->unsent() : 0;
  std::array sockets{guest_.interest(may_read(wires_.from_guest, guest_.unsent(), for_server)),
                     pollfd{-1, 0, 0}};
  if (server_)
    sockets[1] = server_->interest(may_read(wires_.from_server, for_server, guest_.unsent()));
  if (sockets[0].fd < 0 && sockets[1].fd < 0) return false;
  TRY(alarm_.wait(sockets, deadline));
  const auto has_input = [](const pollfd& one) {
    return (one.events & POLLIN) != 0 && (one.revents & ~POLLOUT) != 0;
  };
  if (has_input(sockets[0])) guest_.receive(wires_.from_guest);
  if (server_ && has_input(sockets[1])) server_->receive(wires_.from_server);
  return true;
}

/// Its windows let such a connection hold megabytes.
bool Session::may_use_http2() {
  constexpr long kMost = 64;
  held_ticket_ = http2_ticket_.lock();
  if (held_ticket_.use_count() > kMost + 1) held_ticket_.reset();
  return held_ticket_ != nullptr;
}

void Session::note(Kind kind, const std::string& host) {
  const std::scoped_lock lock(mutex_);
  kind_ = kind;
  host_ = host;
}

void Session::review() {
  std::unique_lock lock(mutex_);
  const Kind kind = kind_;
  const std::string host = host_;
  lock.unlock();
  std::optional<Reason> why = filter_->why_refused(route_.address, route_.port, host, true);
  if (kind == Kind::closed_tls && filter_->intercepts(host, route_.port)) why = Reason::stale;
  if (!why) return;
  tell(host, explain(*why));
  cut();
}

Result<void> Session::told(const std::string& host, Result<void> outcome) {
  if (!outcome && outcome.error().fault != Fault::interrupted) tell(host, outcome.error().message);
  return outcome;
}

void Session::tell(const std::string& host, std::string_view reason) {
  filter_->refusals().tell(fmt::format(
      "{}: {}", http::join_authority(host.empty() ? route_.address.address() : host, route_.port),
      reason));
}

}  // namespace unclone::net
