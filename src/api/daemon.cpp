#include "api/daemon.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/client/local_daemon.h"
#include "api/e2b/envd/router.h"
#include "api/e2b/router.h"
#include "api/fleet/router.h"
#include "api/http/server.h"
#include "api/log.h"
#include "api/proxy/proxy.h"
#include "api/readiness.h"
#include "api/v1/router.h"
#include "base/file.h"
#include "base/starting_over.h"
#include "base/unix_socket.h"
#include "service/fleet/drain.h"
#include "service/fleet/duties.h"
#include "service/keeper.h"
#include "service/recovery.h"

namespace unclone::api {
namespace {

constexpr Milliseconds kGrace = 30s;

Result<Fd> become_the_daemon(const service::Config& config) {
  // One that does not listen is on its way in or out, and worth waiting for.
  for (const Deadline deadline = 3 * kGrace; !deadline.passed();) {
    const bool listening = connect_unix(config.socket()).has_value();
    Result<Fd> lock = lock_file(config.host.daemon_lock(), listening ? 0ms : 200ms);
    if (lock || lock.error().fault != Fault::timeout) return lock;
    if (listening) break;
  }
  return fail(Fault::conflict, "a daemon already runs on {}; stop it with 'unclone shutdown'",
              config.host.home);
}

void prepare_process() {
  ::umask(077);
  std::ignore = ::chdir("/");  // The configuration's paths are absolute by now.
  if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = std::min<rlim_t>(files.rlim_max, 1 << 16);
    ::setrlimit(RLIMIT_NOFILE, &files);
  }
}

Result<void> check_keys_stay_private(const service::Config& config) {
  if (config.listen.empty() || !config.tls_cert.empty() || config.tls_proxy_port != 0) return {};
  if (TRY(about("listen", http::is_loopback(config.listen)))) return {};
  return fail(Fault::invalid,
              "listen: {} is not loopback, so keys would cross the network in the clear; set "
              "tls_cert and tls_key, or tls_proxy_port if a proxy in front does TLS",
              printable(config.listen));
}

Result<Json> open_listeners(http::Server& server, const service::Config& config) {
  Json where = {{"pid", ::getpid()}, {"socket", config.socket()}};
  if (!config.listen.empty()) {
    where["url"] = TRY(server.listen_on_tcp(config.listen, config.tls_cert, config.tls_key,
                                            config.tls_proxy_port != 0));
  }
  TRY(server.listen_on_socket(config.socket()));
  return where;
}

Result<void> become_a_node(service::Service& service, http::Server& server, fleet::Peers& peers,
                           const Log& log) {
  if (service.config.node_listen.empty())
    return fail(Fault::invalid, "a node needs node_listen, the address at which others reach it");
  TRY(service::join_fleet(
      service, TRY(server.listen_for_nodes(service.config.node_listen, peers.tls())), peers));
  server.before_leaving([&] {
    log.write(Level::info, "draining");
    const Result<service::Drained> drained =
        catalog::insist([&] { return service::drain(service); });
    if (!drained) log.write(Level::warning, "the drain failed: " + drained.error().message);
  });
  return {};
}

/// The fleet has given its sandboxes up, so nothing that this process knows still holds.
void rejoin(const Path& first_folder, const Log& log) {
  log.write(Level::warning, "the fleet has ended this node's lease; joining again");
  if (const Result<void> started = start_over(first_folder); !started)
    log.write(Level::warning, started.error().message);
  ::_exit(125);
}

}  // namespace

Result<void> serve(const service::Config& config, bool detached) {
  TRY(check_keys_stay_private(config));
  std::error_code ignored;
  const Path first_folder = std::filesystem::current_path(ignored);
  prepare_process();
  // A command may have started a daemon while the service was down. One that a command starts has
  // that command's environment, and so perhaps another service's manager.
  const bool is_service = !detached && has_service_manager();
  Fd turn_to_start;
  if (is_service) turn_to_start = TRY(displace_daemon(config));
  const Fd lock = TRY(become_the_daemon(config));
  const Log log = TRY(Log::open(detached ? config.host.home / "daemon.log" : Path()));
  const Progress progress = [&](Tell kind, std::string_view text) {
    if (kind == Tell::step) log.write(Level::info, text);
  };
  service::Service service(config, TRY(sandbox::Host::open(config.host, progress)),
                           [&](const service::Event& event) { log.write_event(event); });
  proxy::Proxy proxy(service);
  std::optional<http::Server> server;
  http::Application application =
      v1::make_application(service, proxy, log, [&] { server->stop(); });
  application = e2b::with_control_api(std::move(application), service, proxy, log);
  application = envd::in_front_of(std::move(application), service, proxy, log);
  std::unique_ptr<fleet::Peers> peers;
  if (config.host.fleet) {
    peers = TRY(fleet::Peers::create(*service.host));
    application = fleet::with_forwarding(std::move(application), service, proxy, *peers);
  }
  server.emplace(std::move(application));
  if (peers) TRY(become_a_node(service, *server, *peers, log));
  const Json where = TRY(open_listeners(*server, config));
  turn_to_start = Fd();
  if (where.contains("url")) proxy.set_listener(where.at("url").get<std::string>());
  TRY(service::recover(service, [&] {
    if (peers) service::follow_lease(service, [&] { rejoin(first_folder, log); });
  }));

  // From here on nothing unwinds: that would kill the sandboxes. The way out is that of a crash.
  service::Keeper keeper(service);
  log.write(Level::info, "serving", where);
  if (const Result<void> told = is_service ? announce_readiness() : Result<void>(); !told)
    log.write(Level::warning, told.error().message);
  if (const Result<Fd> null = Fd::open("/dev/null", O_WRONLY); null && detached)
    ::dup2(null->get(), STDERR_FILENO);
  server->run(kGrace);
  best_effort(remove_tree(config.socket()));
  keeper.stop(kGrace);
  service.pool.trim({});
  service.host->standbys.close(kGrace);
  best_effort(service::leave_fleet(service));
  log.write(Level::info, "stopped");
  ::_exit(0);
}

}  // namespace unclone::api
