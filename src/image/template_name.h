// The names that templates may have.
#pragma once

#include "base/names.h"

namespace unclone::image {

inline Result<std::string> parse_template_name(std::string_view name) {
  TRY(check_name("a template", name));
  if (name.starts_with("sn_")) return fail(Fault::invalid, "only snapshots' IDs start with 'sn_'");
  return std::string(name);
}

/// For a template that is to be built.
inline Result<std::string> parse_own_name(std::string_view name) {
  if (name == "base") return fail(Fault::invalid, "'base' is built in; choose another name");
  return parse_template_name(name);
}

}  // namespace unclone::image
