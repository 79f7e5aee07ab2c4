// The routes that tell of sandboxes: information, lists and metrics.
#include "api/e2b/filters.h"
#include "api/e2b/views.h"
#include "api/v1/requests.h"
#include "base/text/units.h"

namespace unclone::api::e2b {
namespace {

/// Empty for both.
Result<std::optional<State>> read_wanted_state(const std::string& text) {
  const std::vector<std::string_view> names = split(text, ',');
  const auto running = std::ranges::count(names, "running");
  const auto paused = std::ranges::count(names, "paused");
  if (running + paused != std::ssize(names))
    return fail(Fault::invalid, "state takes running and paused");
  if ((running > 0) == (paused > 0)) return std::nullopt;
  return running > 0 ? State::running : State::parked;
}

Result<catalog::SandboxFilter> read_wanted(const Call& call) {
  catalog::SandboxFilter filter{.tenant = call.caller.scope(), .without_lost = true};
  filter.labels = TRY(about("metadata", read_wanted_metadata(call.query("metadata").value_or(""))));
  filter.state = TRY(read_wanted_state(call.query("state").value_or("")));
  if (const auto name = call.query("template"))
    filter.template_name = TemplateReference::split(template_named(call, *name)).name;
  if (const auto time = call.query("startedAfter"))
    filter.created_since = TRY(about("startedAfter", parse_time(*time)));
  const std::string order = call.query("order").value_or("desc");
  if (order != "asc" && order != "desc") return fail(Fault::invalid, "order is asc or desc");
  filter.newest_first = order == "desc";
  filter.after = TRY(v1::read_page_mark(call, "nextToken"));
  filter.limit = TRY(read_page_size(call));
  return filter;
}

Result<Response> list_sandboxes(const Call& call) {
  const auto [sandboxes, next] = TRY(v1::list_page(call, TRY(read_wanted(call))));
  Json items = Json::array();
  for (const SandboxRecord& sandbox : sandboxes) items.push_back(summary_json(sandbox));
  return page_response(items, next);
}

Result<Response> describe_sandbox(const Call& call) {
  return json_response(details_json(call, TRY(living_sandbox(call))));
}

Json sample_json(const SandboxRecord& sandbox, const service::LoadSample& sample) {
  return {{"timestamp", format_time(sample.time)}, {"timestampUnix", sample.time / 1000},
          {"cpuCount", sandbox.details.size.cpus}, {"cpuUsedPct", sample.cpu_percent},
          {"memUsed", sample.memory.used},         {"memTotal", sample.memory.total},
          {"memCache", sample.memory.cache},       {"diskUsed", sample.disk.used},
          {"diskTotal", sample.disk.size}};
}

Result<Response> list_samples(const Call& call) {
  const SandboxRecord sandbox = TRY(living_sandbox(call));
  const std::uint64_t start = TRY(call.number("start", 0, INT64_MAX)).value_or(0);
  const std::uint64_t end = TRY(call.number("end", 0, INT64_MAX)).value_or(INT64_MAX);
  if (start > end) return fail(Fault::invalid, "start is after end");
  Json items = Json::array();
  if (const auto instance = call.instances.find(sandbox.id)) {
    instance->load().watch();
    for (const service::LoadSample& sample : instance->load().samples()) {
      const auto second = static_cast<std::uint64_t>(sample.time / 1000);
      if (second >= start && second <= end) items.push_back(sample_json(sandbox, sample));
    }
  }
  return json_response(items);
}

}  // namespace

v1::Routes kListingRoutes = {
    {"GET", "/v2/sandboxes", Rank::tenant, list_sandboxes,
     "metadata state template startedAfter order limit nextToken"},
    {"GET", "/sandboxes/{id}", Rank::tenant, describe_sandbox},
    {"GET", "/sandboxes/{id}/metrics", Rank::tenant, list_samples, "start end"},
};

}  // namespace unclone::api::e2b
