#include "api/daemon.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/e2b/envd/router.h"
#include "api/e2b/router.h"
#include "api/http/server.h"
#include "api/log.h"
#include "api/proxy/proxy.h"
#include "api/v1/router.h"
#include "base/file.h"
#include "base/unix_socket.h"
#include "service/keeper.h"
#include "service/recovery.h"

namespace unclone::api {
namespace {

constexpr Milliseconds kGrace = 30s;

Result<Fd> become_the_daemon(const service::Config& config) {
  // One that no longer listens is on its way out, and worth waiting for.
  const bool listening = connect_unix(config.socket()).has_value();
  Result<Fd> lock = lock_file(daemon_lock(config), listening ? 0s : 3 * kGrace);
  if (lock || lock.error().fault != Fault::timeout) return lock;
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

Result<Json> open_listeners(http::Server& server, const service::Config& config) {
  Json where = {{"pid", ::getpid()}, {"socket", config.socket()}};
  if (!config.listen.empty())
    where["url"] = TRY(server.listen_on_tcp(config.listen, config.tls_cert, config.tls_key));
  TRY(server.listen_on_socket(config.socket()));
  return where;
}

}  // namespace

Path daemon_lock(const service::Config& config) {
  return config.host.home / "locks" / "daemon";
}

Result<void> serve(const service::Config& config, bool detached) {
  prepare_process();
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
  server.emplace(std::move(application));
  const Json where = TRY(open_listeners(*server, config));
  if (where.contains("url")) proxy.set_listener(where.at("url").get<std::string>());
  TRY(service::recover(service));

  // From here on nothing unwinds: that would kill the sandboxes. The way out is that of a crash.
  service::Keeper keeper(service);
  log.write(Level::info, "serving", where);
  if (const Result<Fd> null = Fd::open("/dev/null", O_WRONLY); null && detached)
    ::dup2(null->get(), STDERR_FILENO);
  server->run(kGrace);
  best_effort(remove_tree(config.socket()));
  keeper.stop(kGrace);
  service.pool.trim({});
  log.write(Level::info, "stopped");
  ::_exit(0);
}

}  // namespace unclone::api
