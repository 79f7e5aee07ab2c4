// The routes of templates.
#include "sandbox/templates.h"

#include <sys/file.h>

#include <array>

#include "api/fleet/referral.h"
#include "api/v1/build_exchange.h"
#include "api/v1/build_request.h"
#include "api/v1/call.h"
#include "base/names.h"
#include "sandbox/network.h"
#include "service/builds.h"
#include "service/refill.h"
#include "service/upkeep.h"

namespace unclone::api::v1 {
namespace {

Json template_json(service::Service& service, const Caller& caller,
                   const catalog::Template& built) {
  const image::Recipe& recipe = built.content.recipe;
  const std::string& user = caller.sees(built.tenant) ? built.tenant : caller.tenant;
  return {{"id", built.name()},
          {"name", built.name()},
          {"tenant", built.tenant},
          {"generation", built.generation},
          {"public", recipe.is_public},
          {"cpus", recipe.size.cpus},
          {"memory_mib", recipe.size.memory / kMiB},
          {"created_at", format_time(built.created)},
          {"healthy", built.problem.empty()},
          {"problem",
           built.problem.empty() || caller.rank != Rank::owner ? Json() : Json(built.problem)},
          {"pool", {{"size", built.pool}, {"ready", service::pool_count(service, built, user)}}}};
}

Result<Response> list_templates(const Call& call) {
  Json items = Json::array();
  for (const catalog::Template& built : TRY(catalog::all_templates(call.service.database()))) {
    if (call.caller.sees(built.tenant) || built.content.recipe.is_public)
      items.push_back(template_json(call.service, call.caller, built));
  }
  return json_response({{"items", items}});
}

/// The host's owner may name another tenant.
Result<std::string> tenant_in(const Call& call) {
  std::string tenant = call.query("tenant").value_or(call.caller.tenant);
  if (call.caller.sees(tenant)) return tenant;
  return fail(Fault::denied, "only the host's owner may name another tenant");
}

Result<Response> remove_template(const Call& call) {
  const std::string& name = call.slots.at(0);
  const std::string tenant = TRY(tenant_in(call));
  const std::optional<catalog::Template> built =
      TRY(catalog::find_template(call.service.database(), tenant, name));
  if (!built)
    return fail(Fault::not_found, "there is no template '{}'", printable(name.substr(0, 80)));
  if (call.caller.rank != Rank::owner &&
      (built->tenant != tenant || name == image::kBaseTemplate)) {
    return fail(Fault::denied, "template {} is public, but not yours", name);
  }
  TRY(catalog::remove_template(call.service.database(), *built));
  service::sweep_soon(call.service);
  return Response();
}

Result<Response> size_pool(const Call& call) {
  const std::optional<std::int64_t> size =
      TRY(TRY(call.body({"size"})).number("size", 0, image::kLargestPool));
  if (!size) return fail(Fault::invalid, "give the pool's size");
  catalog::Template built =
      TRY(sandbox::get_template(*call.service.host, TRY(tenant_in(call)), call.slots.at(0)));
  built.pool = *size;
  TRY(catalog::set_pool(call.service.database(), built, *size));
  return json_response(template_json(call.service, call.caller, built));
}

/// The default is always allowed, as every sandbox of `base` has that much.
Result<void> check_tenants_disk(const sandbox::Host& host, const image::Recipe& recipe) {
  const std::uint64_t most = std::max(host.settings.max_image_size, image::Recipe().disk);
  if (recipe.disk <= most) return {};
  return fail(Fault::invalid, "disk: a tenant's may be {} at most", format_size(most));
}

Result<catalog::Template> receive_and_build(service::Service& service, const Caller& caller,
                                            const std::string& tenant, BuildExchange& exchange) {
  const sandbox::Host& host = *service.host;
  const WorkFolder folder = TRY(host.make_work_folder());
  const BuildRequest request = TRY(BuildRequest::read([&] { return exchange.read(); },
                                                      folder.path(), host.settings.max_image_size));
  const bool by_owner = caller.rank == Rank::owner;
  image::RecipeRights rights{&request.files};
  rights.check_egress = std::bind_front(sandbox::check_egress, std::cref(host));
  if (!by_owner) rights.registries = host.settings.registries;
  const image::Recipe recipe = TRY(image::parse_recipe(request.file, request.file_name, rights));
  if (!by_owner) TRY(about(request.file_name, check_tenants_disk(host, recipe)));
  const Progress progress = [&](Tell kind, std::string_view text) {
    exchange.tell(to_text({{"type", kind == Tell::step ? "step" : "output"}, {"text", text}}));
  };
  return service::build(
      service, tenant, recipe,
      {request.secrets, request.use_cache, &request.files, by_owner, progress, exchange.stop()},
      [&] { exchange.accept(); });
}

Result<Response> build_template(const Call& call) {
  const std::string tenant = TRY(tenant_in(call));
  TRY(check_name("a tenant", tenant));
  if (fleet::may_place(call.service, call.request) && call.service.node->draining) {
    if (const auto node = service::place(call.service, {})) return fleet::refer_to(*node);
  }
  const auto exchange = std::make_shared<BuildExchange>();
  Response response = line_stream(exchange->source());
  response.sink = exchange->sink();
  const auto job = [&service = call.service, caller = call.caller, tenant,
                    exchange](const Fd& place) {
    Result<catalog::Template> built;
    try {
      built = receive_and_build(service, caller, tenant, *exchange);
    } catch (const std::exception& surprise) {
      built = fail(Fault::internal, "{}", surprise.what());
    }
    // The client may start another as soon as it hears of this one. Closing would not do: a child
    // that is being started has a copy of every descriptor.
    ::flock(place.get(), LOCK_UN);
    if (!built) return exchange->finish(built.error());
    exchange->finish(
        to_text({{"type", "template"}, {"template", template_json(service, caller, *built)}}));
  };
  TRY(service::start_build_job(call.service, tenant, job));
  return response;
}

constexpr std::array kTemplateRoutes = {
    Route{"POST", "/templates", Rank::tenant, build_template, "tenant", Route::Body::stream},
    Route{"GET", "/templates", Rank::tenant, list_templates},
    Route{"DELETE", "/templates/{name}", Rank::tenant, remove_template, "tenant"},
    Route{"PUT", "/templates/{name}/pool", Rank::owner, size_pool, "tenant", Route::Body::json},
};

}  // namespace

std::span<const Route> template_routes() {
  return kTemplateRoutes;
}

}  // namespace unclone::api::v1
