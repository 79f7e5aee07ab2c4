#include "net/relay.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/if_ether.h>
#include <netpacket/packet.h>
#include <slirp/libslirp.h>
#include <unistd.h>

#include <cstring>

#include "base/io/wait.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "net/name_space.h"
#include "net/plumbing.h"
#include "net/routing.h"

namespace unclone::net {
namespace {

// The descriptors that it inherits.
constexpr int kRelayTap = 3;
constexpr int kLifeline = 4;

/// A socket that gets no packet, and an error once the guest's TAP is gone. That is when both the
/// VMM and the link's owner are.
Result<Fd> make_lifeline(const Fd& name_space) {
  constexpr std::string_view kPurpose = "watch a sandbox's TAP";
  Fd socket = TRY(open_socket(name_space, AF_PACKET, SOCK_DGRAM, 0, kPurpose));
  const sockaddr_ll tap{.sll_family = AF_PACKET,
                        .sll_protocol = htons(ETH_P_802_EX1),
                        .sll_ifindex = TRY(TRY(Routing::in(name_space)).index_of(kTapName))};
  if (::bind(socket.get(), reinterpret_cast<const sockaddr*>(&tap), sizeof tap) != 0) {
    return fail_errno("{}", kPurpose);
  }
  return socket;
}

template <class Address>
Address raw_address(const Range& range) {
  Address address{};
  std::memcpy(&address, range.bytes.data(), sizeof address);
  return address;
}

SlirpConfig slirp_settings() {
  const WayOut way;
  const Range gateway = way.address(End::host, false);
  const Range gateway6 = way.address(End::host, true);
  SlirpConfig settings{.version = 4, .in_enabled = true, .in6_enabled = true};
  settings.vnetwork = raw_address<in_addr>(*Range::parse(kTransferNetwork));
  settings.vnetmask = {htonl(~0U << (32 - Range::parse(kTransferNetwork)->prefix))};
  settings.vhost = settings.vnameserver = raw_address<in_addr>(gateway);
  settings.vprefix_addr6 = raw_address<in6_addr>(*Range::parse(kTransferNetwork6));
  settings.vprefix_len = static_cast<std::uint8_t>(Range::parse(kTransferNetwork6)->prefix);
  settings.vhost6 = settings.vnameserver6 = raw_address<in6_addr>(gateway6);
  settings.disable_host_loopback = settings.disable_dns = settings.disable_dhcp = true;
  return settings;
}

/// Its only timer is for router advertisements, which a link has no use for.
SlirpCb slirp_callbacks() {
  SlirpCb callbacks{};
  callbacks.send_packet = [](const void* frame, std::size_t size, void*) {
    return ::write(kRelayTap, frame, size);
  };
  callbacks.guest_error = [](const char*, void*) {};
  callbacks.clock_get_ns = [](void*) -> std::int64_t {
    return std::chrono::nanoseconds(Clock::now().time_since_epoch()).count();
  };
  callbacks.timer_new = [](SlirpTimerCb, void*, void*) -> void* { return nullptr; };
  callbacks.timer_free = [](void*, void*) {};
  callbacks.timer_mod = [](void*, std::int64_t, void*) {};
  callbacks.register_poll_fd = callbacks.unregister_poll_fd = [](int, void*) {};
  callbacks.notify = [](void*) {};
  return callbacks;
}

constexpr std::array<std::pair<int, int>, 5> kPollEvents = {{{SLIRP_POLL_IN, POLLIN},
                                                             {SLIRP_POLL_OUT, POLLOUT},
                                                             {SLIRP_POLL_PRI, POLLPRI},
                                                             {SLIRP_POLL_ERR, POLLERR},
                                                             {SLIRP_POLL_HUP, POLLHUP}}};

int watch_socket(int socket, int wanted, void* list) {
  int events = 0;
  for (const auto& [its, ours] : kPollEvents) events |= (wanted & its) != 0 ? ours : 0;
  auto& watched = *static_cast<std::vector<pollfd>*>(list);
  watched.push_back({socket, static_cast<short>(events), 0});
  return static_cast<int>(watched.size()) - 1;
}

int events_of_socket(int index, void* list) {
  const int happened = static_cast<std::vector<pollfd>*>(list)->at(index).revents;
  int events = 0;
  for (const auto& [its, ours] : kPollEvents) events |= (happened & ours) != 0 ? its : 0;
  return events;
}

void take_frames(Slirp* slirp) {
  constexpr int kMostAtOnce = 64;
  std::array<std::uint8_t, 2048> frame{};
  for (int count = 0; count < kMostAtOnce; ++count) {
    const ssize_t size = ::read(kRelayTap, frame.data(), frame.size());
    if (size <= 0) return;
    ::slirp_input(slirp, frame.data(), static_cast<int>(size));
  }
}

}  // namespace

Result<jail::Cell> start_relay(const Fd& name_space, const jail::Settings& confinement) {
  const std::vector<Path> files = TRY(jail::own_files());
  const Fd lifeline = TRY(make_lifeline(name_space));
  const Fd tap = TRY(make_relay_tap(name_space));
  set_nonblocking(tap);
  Pipe said = TRY(Pipe::create());
  jail::Cell relay = TRY(jail::Cell::start({.arguments = {files.front(), kRelayCommand},
                                            .descriptors = {{1, said.write_end.get()},
                                                            {2, said.write_end.get()},
                                                            {kRelayTap, tap.get()},
                                                            {kLifeline, lifeline.get()}},
                                            .orphan_signal = 0},
                                           {.folder = "/",
                                            .installed = files,
                                            .network = jail::Network::host,
                                            .limits = {.memory = kGiB}},
                                           confinement));
  said.write_end = Fd();
  TRY(wait_readable(said.read_end, 60s, "a relay to start"));
  const std::string words = TRY(said.read_end.read_all(64 * kKiB));
  if (words.ends_with("ready\n")) return relay;
  return fail(Fault::internal, "the relay does not start{}", quote_tail(words, 4));
}

Result<void> relay_packets() {
  const SlirpConfig settings = slirp_settings();
  const SlirpCb callbacks = slirp_callbacks();
  const std::unique_ptr<Slirp, void (*)(Slirp*)> slirp(::slirp_new(&settings, &callbacks, nullptr),
                                                       ::slirp_cleanup);
  if (!slirp || ::fcntl(kLifeline, F_GETFD) < 0) return fail(Fault::invalid, "nothing to relay");
  TRY(Fd(::dup(STDOUT_FILENO)).write_all("ready\n"));
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) ::dup2(STDIN_FILENO, stream);

  for (std::vector<pollfd> watched;;) {
    watched = {{kLifeline, 0, 0}, {kRelayTap, POLLIN, 0}};
    std::uint32_t timeout = UINT32_MAX;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"  // Its successor came with version 4.9.
    ::slirp_pollfds_fill(slirp.get(), &timeout, watch_socket, &watched);
#pragma GCC diagnostic pop
    const bool failed = ::poll(watched.data(), watched.size(), static_cast<int>(timeout)) < 0;
    if (watched[0].revents != 0 || (watched[1].revents & POLLERR) != 0) return {};
    ::slirp_pollfds_poll(slirp.get(), failed ? 1 : 0, events_of_socket, &watched);
    if (watched[1].revents != 0) take_frames(slirp.get());
  }
}

}  // namespace unclone::net
