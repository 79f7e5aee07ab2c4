// What /v1 and E2B's API have in common where they list and change templates.
#pragma once

#include "api/v1/call.h"
#include "catalog/templates.h"

namespace unclone::api::v1 {

/// One build of each: the caller's own templates, and the public ones.
Result<std::vector<catalog::Template>> visible_templates(const Call& call);
/// The builds of the template that `tenant` knows by that name, newest first. There is at least
/// one.
Result<std::vector<catalog::Template>> builds_named(const Call& call, const std::string& tenant,
                                                    const std::string& name);
Result<void> check_may_change(const Call& call, const catalog::Template& built);
/// The newest build of a template that the caller may change. `name` must be of the whole template.
Result<catalog::Template> template_to_change(const Call& call, const std::string& tenant,
                                             const std::string& name);
/// The field `tags`, which is empty if it is not given.
Result<std::vector<std::string>> read_tags(const Fields& body);
/// The same, with at least one.
Result<std::vector<std::string>> require_tags(const Fields& body);

}  // namespace unclone::api::v1
