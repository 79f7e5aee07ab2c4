#include "daemon/calls.h"

#include <mutex>

#include "audit/audit.h"

namespace unclone::daemon {
namespace {

Result<void> listen_on_loopback(http::Server& server, api::proxy::Proxy& proxy,
                                std::uint16_t port) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  const std::string listener = proxy.listener();
  if (listener.empty()) {
    proxy.set_listener(TRY(server.add_loopback_listener(port)));
  } else if (port != 0 && !listener.ends_with(fmt::format(":{}", port))) {
    return fail(Fault::conflict, "the daemon listens at {} already", listener);
  }
  return {};
}

Result<api::Json> audit_host(Host& host, const api::AuditRequest& request) {
  audit::Options options{
      .template_name = request.template_name.value_or(std::string(image::kBaseTemplate)),
      .modes = TRY(audit::parse_modes(audit::kDefaultModes)),
      .stop = request.stop};
  if (request.clones) options.clones = static_cast<std::size_t>(*request.clones);
  return api::Json::parse(audit::to_json(TRY(audit::run(host.repository, host.vms, options))));
}

}  // namespace

api::DaemonCalls daemon_calls(Host& host, std::optional<http::Server>& server,
                              api::proxy::Proxy& proxy) {
  return {[&] { server->stop(); },
          [&](std::uint16_t port) { return listen_on_loopback(*server, proxy, port); },
          [&] {
            const auto vmm = host.vms.vmm.get();
            return vmm ? (*vmm)->describe() : vmm.error().message;
          },
          std::bind_front(audit_host, std::ref(host))};
}

}  // namespace unclone::daemon
