// How a build of a template is named: [TENANT/]NAME[:TAG], or [TENANT/]NAME:BUILD_ID.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace unclone {

/// The tag that a name without one stands for.
inline constexpr const char* kDefaultTag = "default";
/// Of one template.
inline constexpr std::int64_t kMostTags = 1000;

struct TemplateReference {
  /// It checks nothing, as a name that is wrong is not found. Tags have no letter case.
  static TemplateReference split(std::string_view text);
  Result<void> check() const;

  /// Empty for the caller's own template, or else a public one.
  std::string tenant;
  std::string name;
  /// Or a build's ID.
  std::string tag = kDefaultTag;
};

std::string without_default_tag(std::string_view reference);
Result<void> check_template_name(std::string_view name);
/// Whether it has the form of a UUID in lower case, which no tag has.
bool is_build_id(std::string_view text);
/// In lower case and in order, each once.
Result<std::vector<std::string>> parse_tags(std::span<const std::string> given);

}  // namespace unclone
