// The routes that list, tag and delete templates. A template's ID is its name.
#include "api/v1/templates.h"

#include <algorithm>

#include "api/e2b/views.h"
#include "api/v1/requests.h"

namespace unclone::api::e2b {
namespace {

using catalog::Template;

Result<std::vector<Template>> builds_in_slot(const Call& call) {
  return v1::builds_named(call, call.caller.tenant, template_named(call, call.slots.at(0)));
}

Result<Template> whole_template(const Call& call, std::string_view name) {
  std::string own = template_named(call, name);
  // NAME:default is one build too.
  if (name.find(':') != std::string_view::npos) own += ':';
  return v1::template_to_change(call, call.caller.tenant, own);
}

/// The catalog has only the builds that succeeded.
Json finished_build_json(const Template& built) {
  const image::Recipe& recipe = built.content.recipe;
  const std::string time = format_time(built.created);
  return {{"buildID", built.id()},
          {"status", "ready"},
          {"tags", built.tag_names()},
          {"createdAt", time},
          {"updatedAt", time},
          {"finishedAt", time},
          {"cpuCount", recipe.size.cpus},
          {"memoryMB", recipe.size.memory / kMiB},
          {"diskSizeMB", recipe.disk / kMiB},
          {"envdVersion", kReportedEnvd}};
}

/// `builds` are newest first. Unclone keeps no record of who built a template, or of its uses.
Json whole_template_json(std::span<const Template> builds) {
  const Template& newest = builds.front();
  return {{"templateID", newest.name()},
          {"names", Json::array({newest.name()})},
          {"aliases", Json::array({newest.name()})},
          {"public", newest.content.recipe.is_public},
          {"isDefault", newest.is_shipped()},
          {"buildStatus", "ready"},
          {"buildCount", newest.builds},
          {"createdAt", format_time(builds.back().created)},
          {"updatedAt", format_time(newest.created)},
          {"createdBy", nullptr},
          {"lastSpawnedAt", nullptr},
          {"spawnCount", 0}};
}

/// Leaves the page that the call asks for, newest first. Returns the next page's token.
Result<std::optional<std::string>> keep_page(const Call& call, std::vector<Template>& builds) {
  const auto mark_of = [](const Template& built) {
    return v1::PageMark(built.created, built.id());
  };
  const std::int64_t limit = TRY(read_page_size(call));
  const v1::PageMark last = TRY(v1::read_page_mark(call, "nextToken"));
  std::erase_if(builds,
                [&](const Template& one) { return !last.second.empty() && mark_of(one) >= last; });
  std::ranges::sort(builds, std::greater(), mark_of);
  if (std::ssize(builds) <= limit) return std::nullopt;
  builds.resize(limit);
  return v1::format_page_mark(mark_of(builds.back()));
}

Result<Response> list_all_templates(const Call& call) {
  std::vector<Template> found = TRY(v1::visible_templates(call));
  std::optional<std::string> next;
  if (call.request.path.front() == "v2") next = TRY(keep_page(call, found));
  Json items = Json::array();
  for (const Template& built : found) {
    const auto builds = TRY(call.queries.builds(
        call.caller.sees(built.tenant) ? built.tenant : call.caller.tenant, built.reference()));
    if (builds.empty()) continue;
    items.emplace_back(finished_build_json(built)).update(whole_template_json(builds));
  }
  return page_response(items, next);
}

Result<Response> describe_template(const Call& call) {
  const std::vector<Template> builds = TRY(builds_in_slot(call));
  Json json = whole_template_json(builds);
  for (const Template& built : builds) {
    if (built.has_tag(kDefaultTag)) json["defaultBuild"] = finished_build_json(built);
  }
  return json_response(json);
}

Result<Response> list_template_builds(const Call& call) {
  std::vector<Template> builds = TRY(builds_in_slot(call));
  Json whole = whole_template_json(builds);
  const std::string statuses = call.query("statuses").value_or("ready");
  if (std::ranges::count(split(statuses, ','), "ready") == 0) builds.clear();
  if (const auto tags = call.query("tags")) {
    std::erase_if(builds, [&](const Template& built) {
      const auto has = [&](std::string_view tag) { return built.has_tag(to_lower(tag)); };
      return std::ranges::none_of(split(*tags, ','), has);
    });
  }
  const std::optional<std::string> next = TRY(keep_page(call, builds));
  Json& items = whole["builds"] = Json::array();
  for (const Template& built : builds) items.push_back(finished_build_json(built));
  // The older route has them inside the template.
  return page_response(call.request.path.size() == 2 ? whole : items, next);
}

Result<Response> update_template(const Call& call) {
  const std::optional<bool> is_public = TRY(TRY(call.body({"public"})).flag("public"));
  const Template built = TRY(whole_template(call, call.slots.at(0)));
  if (is_public == true && !built.content.recipe.is_public) {
    return fail(Fault::denied,
                "only the host's owner can make a template public, by public = true in its file");
  }
  if (is_public == false) TRY(call.templates.make_private(built));
  return json_response({{"names", Json::array({built.name()})}});
}

Result<Response> delete_template(const Call& call) {
  const std::string& name = call.slots.at(0);
  if (const auto snapshot = TRY(find_snapshot(call, name)))
    return v1::remove_checkpoint(call, *snapshot);
  TRY(call.templates.remove(TRY(whole_template(call, name))));
  return Response();
}

/// Programs ask this before they would build a template.
Result<Response> look_up_name(const Call& call) {
  const std::string& name = call.slots.at(0);
  if (const auto snapshot = TRY(find_snapshot(call, name)))
    return json_response({{"templateID", snapshot->id().text}, {"public", false}});
  const std::optional<bool> is_public = TRY(is_public_template(call, name));
  if (!is_public || name.find(':') != std::string::npos) TRY(find_template(call, name));
  return json_response({{"templateID", TemplateReference::split(template_named(call, name)).name},
                        {"public", is_public.value_or(false)}});
}

Result<Response> list_tags(const Call& call) {
  Json items = Json::array();
  for (const Template& built : TRY(builds_in_slot(call))) {
    for (const catalog::Tag& tag : built.tags) {
      items.push_back(
          {{"tag", tag.name}, {"buildID", built.id()}, {"createdAt", format_time(tag.assigned)}});
    }
  }
  return json_response(items);
}

Result<Response> assign_tags(const Call& call) {
  const Fields body = TRY(call.body({"target", "tags"}));
  const std::vector<std::string> tags = TRY(v1::require_tags(body));
  const std::optional<std::string> target = TRY(body.text("target"));
  if (!target) return fail(Fault::invalid, "give target");
  const Template built = TRY(find_template(call, *target));
  TRY(v1::check_may_change(call, built));
  TRY(call.templates.assign_tags(built, tags));
  return json_response({{"buildID", built.id()}, {"tags", tags}}, 201);
}

Result<Response> delete_tags(const Call& call) {
  const Fields body = TRY(call.body({"name", "tags"}));
  const std::vector<std::string> tags = TRY(v1::require_tags(body));
  const std::optional<std::string> name = TRY(body.text("name"));
  if (!name) return fail(Fault::invalid, "give name");
  TRY(call.templates.remove_tags(TRY(whole_template(call, *name)), tags));
  return Response();
}

}  // namespace

// The first that matches is taken.
v1::Routes kTemplateRoutes = {
    {"GET", "/templates/aliases/{name}", Rank::tenant, look_up_name},
    {"POST", "/templates/tags", Rank::tenant, assign_tags, "", Route::Body::json},
    {"DELETE", "/templates/tags", Rank::tenant, delete_tags, "", Route::Body::json},
    {"GET", "/templates", Rank::tenant, list_all_templates, "teamID"},
    {"GET", "/v2/templates", Rank::tenant, list_all_templates, "teamID limit nextToken"},
    {"GET", "/v2/templates/{id}", Rank::tenant, describe_template},
    {"GET", "/templates/{id}", Rank::tenant, list_template_builds, "limit nextToken"},
    {"GET", "/templates/{id}/builds", Rank::tenant, list_template_builds,
     "limit nextToken statuses tags"},
    {"GET", "/templates/{id}/tags", Rank::tenant, list_tags},
    {"PATCH", "/templates/{id}", Rank::tenant, update_template, "", Route::Body::json},
    {"PATCH", "/v2/templates/{id}", Rank::tenant, update_template, "", Route::Body::json},
    {"DELETE", "/templates/{id}", Rank::tenant, delete_template},
};

}  // namespace unclone::api::e2b
