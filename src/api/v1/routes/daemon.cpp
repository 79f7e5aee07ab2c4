// The routes of the daemon itself: health, metrics, events, keys and shutdown.
#include "api/v1/call.h"
#include "api/v1/openapi.h"
#include "catalog/access/keys.h"
#include "catalog/templates.h"

namespace unclone::api::v1 {
namespace {

class EventSource final : public http::Source {
 public:
  EventSource(service::Events& events, Caller caller, std::uint64_t after, bool follow)
      : events_(&events), caller_(std::move(caller)), after_(after), follow_(follow) {}
  ~EventSource() override { events_->cancel(this); }

  void next(Deliver deliver) override {
    const std::vector<service::Event> events = events_->after(after_);
    if (events.empty() && !follow_) return deliver(std::nullopt);
    if (events.empty()) return events_->await(this, after_, [deliver] { deliver(std::string()); });
    after_ = events.back().id;
    std::string lines;
    for (const service::Event& event : events) {
      if (caller_.sees(event.tenant)) lines += service::to_json(event) + '\n';
    }
    deliver(std::move(lines));
  }

 private:
  service::Events* events_;
  Caller caller_;
  std::uint64_t after_;
  bool follow_;
};

Result<Response> stream_events(const Call& call) {
  const std::uint64_t after = TRY(call.number("after", 0, INT64_MAX)).value_or(0);
  const bool follow = !call.query("follow") || TRY(call.flag("follow"));
  if (call.node != nullptr) TRY(call.node->exchange_events(true));
  return line_stream(std::make_shared<EventSource>(call.events, call.caller, after, follow));
}

Result<Response> report_life(const Call& /*call*/) {
  return json_response({{"status", "ok"}, {"version", UNCLONE_VERSION}});
}

Result<Response> report_health(const Call& call) {
  TRY(call.queries.check_health());
  return report_life(call);
}

Result<Response> describe_listener(const Call& call) {
  if (call.proxy.listener().empty()) {
    return fail(Fault::conflict,
                "the daemon has no TCP listener; run 'unclone shutdown' and then 'unclone serve "
                "--listen 8080'");
  }
  return json_response({{"url", call.proxy.listener()}, {"port_domain", call.proxy.domain()}});
}

Result<Response> describe_api(const Call& /*call*/) {
  return Response{200, {{"Content-Type", "application/json"}}, std::string(embedded::openapi())};
}

Result<Response> report_metrics(const Call& call) {
  const auto set = [&](const char* name, const char* help,
                       const std::map<std::string, std::string>& labels, auto value) {
    call.metrics.set_gauge(name, help, labels, static_cast<double>(value));
  };
  catalog::Usage usage = TRY(call.queries.usage(call.node_role.lease));
  // One node counts those that no node has, so that the sum over a fleet is right.
  if (call.node != nullptr && call.node->leads()) {
    const catalog::Usage idle = TRY(call.queries.usage(std::int64_t{0}));
    for (const auto& [state, count] : idle.sandboxes) usage.sandboxes[state] += count;
    usage.degraded += idle.degraded;
  }
  for (const catalog::State state : {catalog::State::starting, catalog::State::running,
                                     catalog::State::parked, catalog::State::lost}) {
    set("unclone_sandboxes", "Sandboxes, by state", {{"state", name_of(state)}},
        usage.sandboxes[state]);
  }
  set("unclone_sandboxes_degraded", "Sandboxes whose renewal failed", {}, usage.degraded);
  set("unclone_pool_ready", "Clones that wait in the pool", {}, call.pool.instances().size());
  const service::MemoryLedger::Totals totals = call.ledger.totals();
  for (const auto& [kind, bytes] :
       {std::pair("measured", totals.measured), std::pair("committed", totals.committed),
        std::pair("nominal", usage.memory), std::pair("limit", call.config.memory_limit)}) {
    set("unclone_memory_bytes", "The sandboxes' memory", {{"kind", kind}}, bytes);
  }
  const service::DiskSpace::Reading disk = call.disk_space.read();
  for (const auto& [kind, bytes] :
       {std::pair("free", disk.free), std::pair("reserve", disk.reserve),
        std::pair("park_room", disk.park_room)}) {
    set("unclone_disk_bytes", "The home's disk", {{"kind", kind}}, bytes);
  }
  set("unclone_sandboxes_held", "Sandboxes that are held for a shortage", {},
      std::ranges::count_if(call.instances.all(), [](const auto& entry) {
        return !entry.second->brake.reason().empty();
      }));
  return Response{
      200, {{"Content-Type", "text/plain; version=0.0.4; charset=utf-8"}}, call.metrics.render()};
}

Json key_json(const catalog::KeyRecord& key) {
  return {{"id", key.id},
          {"tenant", key.tenant},
          {"metrics", key.is_for_metrics()},
          {"created_at", format_time(key.created)}};
}

Result<Response> create_key(const Call& call) {
  const Fields body = TRY(call.body({"tenant", "metrics"}));
  const std::optional<std::string> tenant = TRY(body.text("tenant"));
  const bool metrics = TRY(body.flag("metrics")).value_or(false);
  if (metrics && tenant) return fail(Fault::invalid, "a key for metrics belongs to no tenant");
  const auto [record, key] =
      TRY(call.access.make_key(metrics ? tenant : tenant.value_or(catalog::kOwner)));
  Json json = key_json(record);
  json["key"] = key.reveal();
  return json_response(json, 201);
}

Result<Response> list_keys(const Call& call) {
  Json items = Json::array();
  for (const catalog::KeyRecord& key : TRY(call.access.all_keys())) items.push_back(key_json(key));
  return json_response({{"items", items}});
}

Result<Response> remove_key(const Call& call) {
  TRY(call.access.remove_key(call.slots.at(0)));
  return Response();
}

Result<Response> shut_down(const Call& call) {
  call.daemon.stop();
  return Response();
}

}  // namespace

Routes kDaemonRoutes = {
    {"GET", "/alive", Rank::anyone, report_life},
    {"GET", "/health", Rank::anyone, report_health},
    {"GET", "/openapi.json", Rank::anyone, describe_api},
    {"GET", "/listener", Rank::tenant, describe_listener},
    {"GET", "/metrics", Rank::scraper, report_metrics},
    {"GET", "/events", Rank::tenant, stream_events, "after follow"},
    {"POST", "/keys", Rank::owner, create_key, "", Route::Body::json},
    {"GET", "/keys", Rank::owner, list_keys},
    {"DELETE", "/keys/{key}", Rank::owner, remove_key},
    {"POST", "/shutdown", Rank::owner, shut_down},
};

}  // namespace unclone::api::v1
