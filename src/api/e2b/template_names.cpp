// E2B's names of templates.
#include <algorithm>

#include "api/e2b/routes.h"
#include "image/interpreter.h"
#include "templates/shipped.h"

namespace unclone::api::e2b {

std::string template_named(const Call& call, std::string_view name) {
  auto wanted = TemplateReference::split(trim(name));
  if (to_lower(wanted.tenant) == to_lower(call.caller.tenant)) wanted.tenant.clear();
  const auto spelled = [&] {
    return wanted.tenant.empty() ? wanted.name : wanted.tenant + '/' + wanted.name;
  };
  if (wanted.name != to_lower(wanted.name)) {
    const auto builds = call.queries.builds(call.caller.tenant, spelled());
    if (builds && builds->empty()) wanted.name = to_lower(wanted.name);
  }
  if (wanted.name == "code-interpreter-v1") wanted.name = image::kInterpreterTemplate;
  return without_default_tag(spelled() + ':' + wanted.tag);
}

Result<catalog::Template> find_template(const Call& call, std::string_view name) {
  return call.queries.build(call.caller.tenant, template_named(call, name));
}

Result<std::optional<bool>> is_public_template(const Call& call, std::string_view name) {
  const std::string own = template_named(call, name);
  const std::vector<catalog::Template> builds = TRY(call.queries.builds(call.caller.tenant, own));
  if (!builds.empty()) return std::optional(builds.front().content.recipe.is_public);
  // These are built on first use.
  if (own == image::kBaseTemplate || templates::find_shipped(own)) return std::optional(true);
  return std::nullopt;
}

Result<BuildName> read_build_name(const Call& call, std::string_view name,
                                  std::vector<std::string> tags) {
  const auto wanted = TemplateReference::split(template_named(call, name));
  TRY(wanted.check());
  if (!wanted.tenant.empty()) {
    return fail(Fault::invalid, "the team '{}' must be your tenant, which is '{}'", wanted.tenant,
                call.caller.tenant);
  }
  if (wanted.name == image::kBaseTemplate)
    return fail(Fault::invalid, "'base' is built in; choose another name");
  if (tags.empty() || name.find(':') != std::string_view::npos) tags.push_back(wanted.tag);
  // A create would find the snapshot first.
  for (const std::string& tag : tags) {
    if (TRY(find_snapshot(call, wanted.name + ':' + to_lower(tag))))
      return fail(Fault::conflict, "'{}' is the name of a snapshot", wanted.name);
  }
  return BuildName{wanted.name, TRY(parse_tags(tags))};
}

}  // namespace unclone::api::e2b
