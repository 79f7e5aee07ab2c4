// The routes of E2B's template builder: order a build, upload its files, start it, and poll it.
//
// In a fleet a build is one node's. An upload names only the template, so the template's name
// chooses the node. The build's ID then names that node, whoever joins or leaves.
#include "api/e2b/builds/job.h"
#include "api/e2b/builds/uploads.h"
#include "api/e2b/routes.h"
#include "api/v1/requests.h"
#include "base/digest.h"
#include "fleet/redirect.h"

namespace unclone::api::builder {
namespace {

using e2b::Call;
using e2b::Fields;
using e2b::json_response;
using e2b::Response;

/// A build's ID is a UUID. Its first digits stand for its node, and its last are a signature, by
/// which a build that a restart has ended is told from one that never was.
constexpr std::size_t kMarkDigits = 8;
constexpr std::size_t kSignedDigits = 28;

BuildTable& build_table() {
  static BuildTable table;
  return table;
}

std::string mark_of(const std::string& node) {
  return Digest().add(node).finish().substr(0, kMarkDigits);
}

std::string signature_of(const Call& call, std::string_view purpose,
                         std::initializer_list<std::string_view> claims) {
  Digest all;
  for (const std::string_view claim : claims) all.add_field(claim);
  return keyed_digest(call.access.derive_key(purpose).reveal(), all.finish());
}

std::string signed_id(const Call& call, const std::string& name, std::string id) {
  id.resize(kSignedDigits);
  return id + signature_of(call, "builds", {call.caller.tenant, name, id}).substr(0, kMarkDigits);
}

/// To the other node that `rank` puts highest. It gives an empty text for one that will not do.
std::optional<Response> redirect_by(const Call& call,
                                    const std::function<std::string(const fleet::Node&)>& rank) {
  if (call.node == nullptr || call.request.from_node) return std::nullopt;
  const std::vector<fleet::Node> nodes = call.node->nodes();
  const auto best = std::ranges::max_element(nodes, {}, rank);
  if (best == nodes.end() || rank(*best).empty() || best->fence == call.node->fence())
    return std::nullopt;
  return fleet::redirect_to(*best);
}

std::optional<Response> redirect_for_template(const Call& call, const std::string& tenant,
                                              const std::string& name) {
  return redirect_by(call, [&](const fleet::Node& node) -> std::string {
    if (!node.alive || node.load.draining) return "";
    return Digest().add_field(tenant).add_field(name).add_field(node.traits.name).finish();
  });
}

std::optional<Response> redirect_for_build(const Call& call) {
  return redirect_by(call, [&](const fleet::Node& node) -> std::string {
    const bool is_it = call.slots.at(1).starts_with(mark_of(node.traits.name));
    return is_it ? fmt::format("{:020}", node.fence) : "";
  });
}

/// With E2B's defaults. Any other size can be had at a create, so the ceilings mean nothing.
Result<image::Recipe> read_sizes(const Call& call, const Fields& body) {
  image::Recipe recipe{.ready_timeout_ms = 600'000, .refuse_cryptographic = true};
  recipe.size.cpus = TRY(body.number("cpuCount", 1, 64)).value_or(2);
  recipe.size.memory = TRY(body.number("memoryMB", 128, 262'144)).value_or(1024) * kMiB;
  // A sandbox's disk starts empty, and its file system takes a part.
  const std::uint64_t free =
      TRY(body.number("minFreeDiskMb", 0, image::kLargestDisk / kMiB * 7 / 8)).value_or(0);
  recipe.disk = std::max(recipe.disk, (free + (free / 8)) * kMiB);
  if (call.caller.rank != Rank::owner) TRY(v1::check_tenants_disk(call.config.host, recipe.disk));
  return recipe;
}

Result<std::vector<std::string>> read_new_tags(const Fields& body) {
  const Json* const tags = body.find("tags");
  if (tags == nullptr) return std::vector<std::string>();
  if (tags->is_array() && std::ranges::all_of(*tags, v1::is_plain_text))
    return tags->get<std::vector<std::string>>();
  return fail(Fault::invalid, "tags must be a list of strings");
}

Result<Response> order_build(const Call& call) {
  const Fields body = TRY(call.body({"name", "alias", "tags", "teamID", "cpuCount", "memoryMB",
                                     "maxCpuCount", "maxMemoryMB", "minFreeDiskMb"}));
  const std::optional<std::string> given = TRY(body.text(body.find("name") ? "name" : "alias"));
  if (!given) return fail(Fault::invalid, "give the template's name");
  const auto [name, tags] = TRY(e2b::read_build_name(call, *given, TRY(read_new_tags(body))));
  if (auto elsewhere = redirect_for_template(call, call.caller.tenant, name)) return *elsewhere;
  const std::string id = signed_id(
      call, name, to_uuid(random_bytes(16)).replace(0, kMarkDigits, mark_of(call.node_role.name)));
  Order order{id, call.caller.tenant, TRY(read_sizes(call, body)), tags};
  order.recipe.name = name;
  build_table().add(std::move(order));
  return json_response({{"templateID", name},
                        {"buildID", id},
                        {"public", false},
                        {"names", Json::array({name})},
                        {"aliases", Json::array({name})},
                        {"tags", tags}},
                       202);
}

/// As the client reached us, which may have been through a proxy.
Result<std::string> own_origin(const Call& call) {
  const auto& headers = call.request.headers;
  const auto host = headers.find("host");
  if (host == headers.end()) return fail(Fault::invalid, "the request needs a Host header");
  const auto scheme = headers.find("x-forwarded-proto");
  const bool is_secure = call.request.over_tls || call.config.tls_proxy_port != 0 ||
                         (scheme != headers.end() && scheme->second == "https");
  return fmt::format("{}://{}", is_secure ? "https" : "http", host->second);
}

Result<Response> offer_upload(const Call& call) {
  constexpr Milliseconds kLinkLife = 1h;
  const std::string name = TRY(e2b::read_build_name(call, call.slots.at(0), {})).name;
  const std::string& hash = call.slots.at(1);
  const Caller& caller = call.caller;
  TRY(check_files_hash(hash));
  if (auto elsewhere = redirect_for_template(call, caller.tenant, name)) return *elsewhere;
  const std::string expires = std::to_string(wall_clock_ms() + kLinkLife.count());
  const std::string url =
      fmt::format("{}/templates/{}/files/{}?tenant={}&issuer={}&expires={}&signature={}",
                  TRY(own_origin(call)), name, hash, caller.tenant, caller.issuer, expires,
                  signature_of(call, "uploads", {caller.tenant, caller.issuer, hash, expires}));
  return json_response(
      {{"present", Uploads(call.config.host, caller.tenant).has(hash)}, {"url", url}}, 201);
}

/// The SDKs send no key here. The link ends with the key that it was given to.
Result<Response> receive_upload(const Call& call) {
  const std::string& hash = call.slots.at(1);
  const std::string tenant = TRY(call.required("tenant"));
  const std::string issuer = TRY(call.required("issuer"));
  const std::string expires = TRY(call.required("expires"));
  if (!same_secret(TRY(call.required("signature")),
                   signature_of(call, "uploads", {tenant, issuer, hash, expires})) ||
      parse_number<std::int64_t>(expires) < wall_clock_ms() ||
      !TRY(tie_to_issuer(call.access, call.request, issuer))) {
    return fail(Fault::denied, "the link for this upload is not valid, or has expired");
  }
  if (auto elsewhere = redirect_for_template(call, tenant, call.slots.at(0))) return *elsewhere;
  const auto length = call.request.headers.find("content-length");
  const std::optional<std::uint64_t> size = length == call.request.headers.end()
                                                ? std::nullopt
                                                : parse_number<std::uint64_t>(length->second);
  if (!size) return fail(Fault::invalid, "an upload needs a Content-Length");
  const Uploads uploads(call.config.host, tenant);
  return Response{.status = 200, .sink = TRY(uploads.receive(hash, *size, call.disk_space))};
}

/// One that is no longer in the table is made up from what is known of it.
Result<std::shared_ptr<Build>> find_build(const Call& call) {
  const std::string& name = call.slots.at(0);
  const std::string& id = call.slots.at(1);
  std::shared_ptr<Build> build = build_table().find(call.caller.tenant, id);
  if (build && build->order().recipe.name == name) return build;
  const bool is_recorded = id.size() == kSignedDigits + kMarkDigits &&
                           TRY(if_found(e2b::find_template(call, name + ':' + id))).has_value();
  if (!is_recorded && !same_secret(id, signed_id(call, name, id)))
    return fail(Fault::not_found, "there is no build '{}'", printable(id.substr(0, 80)));
  build = std::make_shared<Build>(Order{id, call.caller.tenant, {.name = name}});
  const Result<void> lost =
      fail(Fault::interrupted,
           "the build has left no template, and its log is gone: the daemon was restarted, or it "
           "was long ago; build again");
  build->end(is_recorded ? Result<void>() : lost);
  return build;
}

Result<Response> trigger_build(const Call& call) {
  if (auto elsewhere = redirect_for_build(call)) return *elsewhere;
  const std::shared_ptr<Build> build = TRY(find_build(call));
  TRY(start_build(call, build, TRY(Definition::parse(call.request.body))));
  return Response{.status = 202};
}

Json entries_json(std::span<const LogEntry> entries) {
  Json list = Json::array();
  for (const LogEntry& entry : entries) {
    list.push_back({{"timestamp", format_time(entry.time)},
                    {"level", name_of(entry.level)},
                    {"step", entry.stage},
                    {"message", entry.message}});
  }
  return list;
}

Result<Build::Query> read_log_query(const Call& call) {
  const std::string direction = call.query("direction").value_or("forward");
  if (direction != "forward" && direction != "backward")
    return fail(Fault::invalid, "direction must be forward or backward");
  return Build::Query{
      TRY(about("level", parse_choice<LogLevel>(call.query("level").value_or("debug")))),
      TRY(call.number("cursor", 0, INT64_MAX)), direction == "backward",
      TRY(call.number("logsOffset", 0, INT32_MAX)).value_or(0),
      TRY(call.number("limit", 0, 100)).value_or(100)};
}

Result<Response> build_status(const Call& call) {
  if (auto elsewhere = redirect_for_build(call)) return *elsewhere;
  const Build::Report report = TRY(find_build(call))->report(TRY(read_log_query(call)));
  Json lines = Json::array();
  for (const LogEntry& entry : report.entries)
    lines.push_back(fmt::format("[{}] {}\n", format_time(entry.time), entry.message));
  Json json = {{"templateID", call.slots.at(0)},
               {"buildID", call.slots.at(1)},
               {"status", name_of(report.status)},
               {"logs", lines},
               {"logEntries", entries_json(report.entries)}};
  if (report.status == Status::error) {
    json["reason"] = {{"message", report.failure.message},
                      {"step", report.failure.stage},
                      {"logEntries", entries_json({&report.failure, 1})}};
  }
  return json_response(json);
}

Result<Response> build_logs(const Call& call) {
  if (auto elsewhere = redirect_for_build(call)) return *elsewhere;
  const Build::Report report = TRY(find_build(call))->report(TRY(read_log_query(call)));
  return json_response({{"logs", entries_json(report.entries)}});
}

}  // namespace
}  // namespace unclone::api::builder

namespace unclone::api::e2b {

v1::Routes kBuildRoutes = {
    {"POST", "/v3/templates", Rank::tenant, builder::order_build, "", Route::Body::json},
    {"GET", "/templates/{name}/files/{hash}", Rank::tenant, builder::offer_upload},
    {"PUT", "/templates/{name}/files/{hash}", Rank::anyone, builder::receive_upload,
     "tenant issuer expires signature", Route::Body::stream},
    {"POST", "/v2/templates/{name}/builds/{id}", Rank::tenant, builder::trigger_build, "",
     Route::Body::json},
    {"GET", "/templates/{name}/builds/{id}/status", Rank::tenant, builder::build_status,
     "logsOffset limit level"},
    {"GET", "/templates/{name}/builds/{id}/logs", Rank::tenant, builder::build_logs,
     "cursor limit direction level source"},
};

}  // namespace unclone::api::e2b
