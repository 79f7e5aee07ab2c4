#include "bench/served.h"

#include "api/v1/router.h"
#include "base/io/wait.h"
#include "bench/first_output.h"

namespace unclone::bench {

Served::Served(service::Service& service, api::Log log)
    : service_(&service),
      log_(std::move(log)),
      proxy_(service.config, service.queries, service.access, service.port_dialer),
      context_(daemon::api_context(service, proxy_, log_, nullptr, {})),
      server_(api::v1::make_application(context_)),
      scheduler_(daemon::duties_of(service, nullptr)),
      client_(api::Client::to_socket(service.config.socket())) {
  catch_stop_signals();  // A server takes them for itself.
}

Result<std::unique_ptr<Served>> Served::start(service::Service& service) {
  const config::Config& config = service.config;
  api::Log log = TRY(api::Log::open(config.host.home / "daemon.log"));
  std::unique_ptr<Served> served(new Served(service, std::move(log)));
  http::Server& server = *served->server_;
  TRY(server.listen_on_socket(config.socket()));
  served->thread_ = std::jthread([&server] { server.run(30s); });
  return served;
}

Served::~Served() {  // NOLINT(bugprone-exception-escape): only for want of memory
  server_->stop();
  if (thread_.joinable()) thread_.join();
  server_.reset();
  catch_stop_signals();
}

Result<void> Served::run_command(const SandboxId& id) const {
  const Result<void> ran = run_quick_command(client_, id);
  return ran ? ran : with_last_words(ran.error(), id);
}

Failure Served::with_last_words(Error error, const SandboxId& id) const {
  if (error.fault == Fault::interrupted) return Failure(std::move(error));
  best_effort(service_->reaper.mark_lost_if_dead(id));
  const Result<catalog::SandboxRecord> record = catalog::get_sandbox(service_->database, id);
  if (record && record->state == catalog::State::lost)
    error = {Fault::guest, record->details.reason};
  return fail(error.fault, "sandbox {}: {}{}", id, error.message,
              vm::console_excerpt(service_->instances.console(id)));
}

}  // namespace unclone::bench
