#include "api/v1/templates.h"

#include <algorithm>

namespace unclone::api::v1 {

Result<std::vector<catalog::Template>> visible_templates(const Call& call) {
  return call.queries.templates([&](const catalog::Template& built) {
    return call.caller.sees(built.tenant) || built.content.recipe.is_public;
  });
}

Result<std::vector<catalog::Template>> builds_named(const Call& call, const std::string& tenant,
                                                    const std::string& name) {
  std::vector<catalog::Template> builds = TRY(call.queries.builds(tenant, name));
  if (!builds.empty()) return builds;
  return fail(Fault::not_found, "there is no template '{}'", printable(name.substr(0, 160)));
}

Result<void> check_may_change(const Call& call, const catalog::Template& built) {
  if (call.caller.rank == Rank::owner ||
      (built.tenant == call.caller.tenant && built.name() != image::kBaseTemplate))
    return {};
  return fail(Fault::denied, "template {} is public, but not yours", built.name());
}

Result<catalog::Template> template_to_change(const Call& call, const std::string& tenant,
                                             const std::string& name) {
  catalog::Template built = TRY(builds_named(call, tenant, name)).front();
  if (name.find(':') != std::string::npos) {
    return fail(Fault::invalid, "this acts on all of template {}, so leave the tag out of its name",
                built.name());
  }
  TRY(check_may_change(call, built));
  return built;
}

Result<std::vector<std::string>> read_tags(const Fields& body) {
  const Json* const tags = body.find("tags");
  if (tags == nullptr) return std::vector<std::string>();
  if (!tags->is_array() || !std::ranges::all_of(*tags, is_plain_text))
    return fail(Fault::invalid, "tags must be a list of strings");
  return parse_tags(tags->get<std::vector<std::string>>());
}

Result<std::vector<std::string>> require_tags(const Fields& body) {
  std::vector<std::string> tags = TRY(read_tags(body));
  if (tags.empty()) return fail(Fault::invalid, "give at least one tag in tags");
  return tags;
}

}  // namespace unclone::api::v1
