// unclone port and port-forward
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "api/proxy/destination.h"
#include "base/io/wait.h"
#include "base/process/tasks.h"
#include "cli/commands.h"
#include "cli/listing.h"
#include "cli/local_peer.h"
#include "cli/terminal.h"
#include "cli/tunnel.h"

namespace unclone::cli {
namespace {

constexpr const char* kAllPorts = "all";

struct PortCall : Target {
  std::string port = kAllPorts;
  bool is_public = false;
  bool wake = false;
  bool reset = false;
  bool login = false;
  bool logout = false;
};

Result<int> show_port(const PortCall& arguments) {
  const bool allows = arguments.is_public || arguments.wake;
  const bool changes = allows || arguments.reset;
  if (allows && arguments.reset)
    return fail(Fault::invalid, "--private goes with neither --public nor --wake");
  std::vector<std::string> path = {"sandboxes", arguments.id, "ports"};
  if (arguments.port == kAllPorts) {
    if (changes || arguments.login || arguments.logout)
      return fail(Fault::invalid, "name a port; see --help");
    const Json rules = TRY(ask_daemon({"GET", path}));
    if (rules.at("others").at("public") == true)
      complain("every port that is not listed is public");
    return print_list(rules.at("items"), arguments.json, {"port", "public", "wake", "url"});
  }
  path.push_back(std::to_string(TRY(api::proxy::parse_port(arguments.port))));
  const Client client = TRY(Client::connect());
  const Json rule = {{"public", arguments.is_public}, {"wake", arguments.wake}};
  Json port = TRY(client.call({changes ? "PUT" : "GET", path, {}, changes ? rule : Json()}));
  path.emplace_back("login");
  if (arguments.logout) TRY(client.call({"DELETE", path}));
  if (arguments.login) port = TRY(client.call({"POST", path}));
  if (arguments.logout && !arguments.login && !changes && !arguments.json) return kSuccess;
  if (arguments.json || !port.at("url").is_null()) return print_item(port, arguments.json, "url");
  if (!changes) return fail(Fault::conflict, "{}", api::proxy::kNoListener);
  complain(fmt::format("the rule is set, but {}", api::proxy::kNoListener));
  return kSuccess;
}

struct ForwardCall : Target {
  std::vector<std::string> ports;
  bool any_user = false;
};

struct Forward {
  std::uint16_t local = 0;
  std::uint16_t remote = 0;
  Fd listener;
};

Result<Forward> listen_for(std::string_view text) {
  const std::size_t colon = text.find(':');
  const auto local = parse_number<std::uint16_t>(text.substr(0, colon));
  const Result<std::uint16_t> remote = api::proxy::parse_port(text.substr(colon + 1));
  if (!local || !remote) {
    return fail(Fault::invalid, "'{}' is not [LOCAL:]REMOTE, with ports up to 65535",
                printable(text));
  }
  Fd listener(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int on = 1;
  ::setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  ::setsockopt(listener.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  sockaddr_in address{AF_INET, htons(*local), {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  if (!listener || ::bind(listener.get(), generic, size) != 0 ||
      ::listen(listener.get(), SOMAXCONN) != 0 ||
      ::getsockname(listener.get(), generic, &size) != 0) {
    return fail_errno("listen on 127.0.0.1:{}", *local);
  }
  return Forward{ntohs(address.sin_port), *remote, std::move(listener)};
}

void forward_connection(const Client& daemon, const std::string& id, bool any_user,
                        std::uint16_t port, const Fd& local) {
  const auto carry = [&]() -> Result<void> {
    if (!any_user) TRY(check_peer_is_us(local));
    return TRY(Tunnel::open(daemon, id, port)).carry(local);
  };
  const Result<void> carried = carry();
  if (carried) return;
  // A reset, so that half a stream cannot pass for a whole one.
  const linger at_once{1, 0};
  ::setsockopt(local.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
  if (carried.error().fault != Fault::interrupted)
    best_effort(write_to(2, fmt::format("unclone: port {}: {}\n", port, carried.error().message)));
}

Result<void> announce_forwards(std::span<const Forward> forwards, bool as_json) {
  Json items = Json::array();
  std::string lines;
  for (const Forward& forward : forwards) {
    const std::string address = fmt::format("127.0.0.1:{}", forward.local);
    items.push_back({{"id", address}, {"local", forward.local}, {"remote", forward.remote}});
    lines += fmt::format("{} -> {}\n", address, forward.remote);
  }
  return print(as_json ? api::to_text(items) : lines);
}

Result<int> forward_ports(const ForwardCall& arguments) {
  constexpr std::size_t kMostForwarded = 512;
  const Client client = TRY(Client::connect());
  std::vector<Forward> forwards;
  std::vector<pollfd> listeners;
  for (const std::string& text : arguments.ports) {
    forwards.push_back(TRY(listen_for(text)));
    listeners.push_back({forwards.back().listener.get(), POLLIN, 0});
  }
  const std::string id = TRY(client.call({"GET", {"sandboxes", arguments.id}})).at("id");
  TRY(announce_forwards(forwards, arguments.json));

  Tasks connections(kMostForwarded);
  for (;;) {
    TRY(wait_for_any(listeners, Deadline::never(), "a connection"));
    for (const Forward& forward : forwards) {
      const int accepted =
          ::accept4(forward.listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
      if (accepted < 0 && errno != EAGAIN) TRY(back_off(100ms));  // Out of descriptors.
      if (accepted < 0) continue;
      const bool started =
          connections.start([&, port = forward.remote, local = std::make_shared<Fd>(accepted)] {
            forward_connection(client, id, arguments.any_user, port, *local);
          });
      if (!started) complain("too many connections are open; one more was closed");
    }
  }
}

}  // namespace

void declare_ports(const Subcommand& unclone) {
  const Subcommand port =
      unclone.add("port", "Print a port's URL and set its rule, or list the ports that have one",
                  "port $ID 8000 --public");
  PortCall& shown = port.runs(show_port);
  port.sandbox(shown.id);
  port.text("port", shown.port, "The port in the sandbox");
  port.flag("--public", shown.is_public, "Let anyone in. This and --wake replace the port's rule");
  port.flag("--wake", shown.wake, "Let a request resume the sandbox, if it is parked");
  port.flag("--private", shown.reset, "Undo --public and --wake");
  port.flag("--login", shown.login, "Print a link that lets a browser into a private port");
  port.flag("--logout", shown.logout, "Revoke the port's login links and their cookies");
  port.flag("--json", shown.json, "Print JSON");

  const Subcommand forward =
      unclone.add("port-forward", "Carry TCP from ports on loopback to a sandbox, until stopped",
                  "port-forward $ID 5432 8080:80");
  ForwardCall& forwarded = forward.runs(forward_ports);
  forward.sandbox(forwarded.id);
  forward.list("ports", forwarded.ports, "[LOCAL:]REMOTE; a LOCAL of 0 picks a free port");
  forward.flag("--any-user", forwarded.any_user, "Let in this machine's other users too");
  forward.flag("--json", forwarded.json, "Print JSON");
}

}  // namespace unclone::cli
