// The routes of templates.
#include "api/v1/templates.h"

#include "api/v1/build_request.h"
#include "api/v1/call.h"
#include "api/v1/requests.h"
#include "api/v1/streams/build_exchange.h"
#include "base/names.h"
#include "fleet/placement.h"
#include "fleet/redirect.h"

namespace unclone::api::v1 {
namespace {

Json template_json(const Context& context, const Caller& caller, const catalog::Template& built) {
  const image::Recipe& recipe = built.content.recipe;
  const std::string& user = caller.sees(built.tenant) ? built.tenant : caller.tenant;
  return {{"id", built.name()},
          {"name", built.name()},
          {"tenant", built.tenant},
          {"build", built.id()},
          {"tags", built.tag_names()},
          {"generation", built.builds},
          {"public", recipe.is_public},
          {"cpus", recipe.size.cpus},
          {"memory_mib", recipe.size.memory / kMiB},
          {"created_at", format_time(built.created)},
          {"healthy", built.problem.empty()},
          {"problem",
           built.problem.empty() || caller.rank != Rank::owner ? Json() : Json(built.problem)},
          {"pool", {{"size", built.pool}, {"ready", context.pool_refill.count(built, user)}}}};
}

Response builds_response(const Call& call, const std::vector<catalog::Template>& builds) {
  Json items = Json::array();
  for (const catalog::Template& built : builds)
    items.push_back(template_json(call, call.caller, built));
  return json_response({{"items", items}});
}

Result<Response> list_templates(const Call& call) {
  return builds_response(call, TRY(visible_templates(call)));
}

Result<Response> list_builds(const Call& call) {
  return builds_response(call, TRY(builds_named(call, TRY(tenant_in(call)), call.slots.at(0))));
}

Result<Response> remove_template(const Call& call) {
  TRY(call.templates.remove(TRY(template_to_change(call, TRY(tenant_in(call)), call.slots.at(0)))));
  return Response();
}

Result<Response> tag_build(const Call& call) {
  const std::vector<std::string> tags = TRY(require_tags(TRY(call.body({"tags"}))));
  const catalog::Template built = TRY(call.queries.build(TRY(tenant_in(call)), call.slots.at(0)));
  TRY(check_may_change(call, built));
  return json_response(
      template_json(call, call.caller, TRY(call.templates.assign_tags(built, tags))));
}

Result<Response> remove_tag(const Call& call) {
  const std::vector<std::string> tags = TRY(parse_tags({&call.slots.at(1), 1}));
  const catalog::Template built =
      TRY(template_to_change(call, TRY(tenant_in(call)), call.slots.at(0)));
  TRY(call.queries.build(built.tenant, built.name() + ':' + tags.front()));
  TRY(call.templates.remove_tags(built, tags));
  return Response();
}

Result<Response> size_pool(const Call& call) {
  const std::optional<std::int64_t> size =
      TRY(TRY(call.body({"size"})).number("size", 0, image::kLargestPool));
  if (!size) return fail(Fault::invalid, "give the pool's size");
  const catalog::Template built =
      TRY(call.templates.resize_pool(TRY(tenant_in(call)), call.slots.at(0), *size));
  return json_response(template_json(call, call.caller, built));
}

Result<catalog::Template> receive_and_build(const Context& context, const Caller& caller,
                                            service::BuildQueue::Place& place,
                                            BuildExchange& exchange) {
  const config::Settings& host = context.config.host;
  const WorkFolder folder = TRY(host.make_work_folder());
  const BuildRequest request =
      TRY(BuildRequest::read([&] { return exchange.read(); }, folder.path(), host.max_image_size,
                             std::bind_front(&service::BuildQueue::Place::hold, &place)));
  const bool by_owner = caller.rank == Rank::owner;
  image::RecipeRights rights{&request.files};
  rights.check_egress = std::bind_front(&vm::Network::check, &context.network);
  if (!by_owner) rights.registries = host.registries;
  const image::Recipe recipe = TRY(image::make_recipe(request.recipe, rights));
  if (!by_owner) TRY(check_tenants_disk(host, recipe.disk));
  return context.templates.build(place, recipe,
                                 {request.secrets, request.use_cache, &request.files, by_owner,
                                  exchange.progress(), exchange.stop()},
                                 [&] { exchange.accept(); });
}

Result<Response> build_template(const Call& call) {
  const std::string tenant = TRY(tenant_in(call));
  TRY(check_name("a tenant", tenant));
  if (call.node_role.draining && fleet::may_place(*call.node, call.request)) {
    if (const auto node = fleet::choose_other_node(*call.node, {}))
      return fleet::redirect_to(*node);
  }
  const auto exchange = std::make_shared<BuildExchange>();
  Response response = line_stream(exchange->source());
  response.sink = exchange->sink();
  const auto job = [context = static_cast<const Context&>(call), caller = call.caller,
                    exchange](service::BuildQueue::Place& place) {
    Result<catalog::Template> built;
    try {
      built = receive_and_build(context, caller, place, *exchange);
    } catch (const std::exception& surprise) {
      built = fail(Fault::internal, "{}", surprise.what());
    }
    if (!built) return exchange->finish(built.error());
    exchange->finish(
        to_text({{"type", "template"}, {"template", template_json(context, caller, *built)}}));
  };
  TRY(call.templates.start_build_job(tenant, job));
  return response;
}

}  // namespace

Routes kTemplateRoutes = {
    {"POST", "/templates", Rank::tenant, build_template, "tenant", Route::Body::stream},
    {"GET", "/templates", Rank::tenant, list_templates},
    {"DELETE", "/templates/{name}", Rank::tenant, remove_template, "tenant"},
    {"GET", "/templates/{name}/builds", Rank::tenant, list_builds, "tenant"},
    {"POST", "/templates/{name}/tags", Rank::tenant, tag_build, "tenant", Route::Body::json},
    {"DELETE", "/templates/{name}/tags/{tag}", Rank::tenant, remove_tag, "tenant"},
    {"PUT", "/templates/{name}/pool", Rank::owner, size_pool, "tenant", Route::Body::json},
};

}  // namespace unclone::api::v1
