#pragma once

#include <string_view>

namespace unclone::embedded {

/// page.html, in which each {{name}} stands for a part that html.cpp makes. What follows
/// {{#local}} or {{#driver}}, up to {{/}}, is only for that kind of audit.
std::string_view audit_page();

}  // namespace unclone::embedded
