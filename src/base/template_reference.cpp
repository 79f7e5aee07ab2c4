#include "base/template_reference.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/names.h"

namespace unclone {
namespace {

/// Of a template's name and of a tag. It is E2B's limit.
constexpr std::size_t kLongestTemplateName = 128;

}  // namespace

TemplateReference TemplateReference::split(std::string_view text) {
  TemplateReference reference;
  if (const std::size_t colon = text.find(':'); colon != std::string_view::npos) {
    reference.tag = to_lower(text.substr(colon + 1));
    text = text.substr(0, colon);
  }
  if (const std::size_t slash = text.find('/'); slash != std::string_view::npos && slash != 0) {
    reference.tenant = text.substr(0, slash);
    text.remove_prefix(slash + 1);
  }
  reference.name = text;
  return reference;
}

Result<void> TemplateReference::check() const {
  if (!tenant.empty()) TRY(check_name("a tenant", tenant));
  TRY(check_template_name(name));
  return check_name("a tag", tag, kLongestTemplateName);
}

std::string without_default_tag(std::string_view reference) {
  const bool is_default = TemplateReference::split(reference).tag == kDefaultTag;
  return std::string(is_default ? reference.substr(0, reference.find(':')) : reference);
}

Result<void> check_template_name(std::string_view name) {
  TRY(check_name("a template", name, kLongestTemplateName));
  if (name.starts_with("sn_")) return fail(Fault::invalid, "only snapshots' IDs start with 'sn_'");
  return {};
}

bool is_build_id(std::string_view text) {
  constexpr std::array<std::size_t, 5> kDigits = {8, 4, 4, 4, 12};
  return text.size() == 36 && std::ranges::equal(split(text, '-'), kDigits, is_hex);
}

Result<std::vector<std::string>> parse_tags(std::span<const std::string> given) {
  if (std::ssize(given) > kMostTags)
    return fail(Fault::invalid, "a template can have {} tags", kMostTags);
  std::set<std::string> tags;
  for (const std::string& text : given) {
    TRY(check_name("a tag", text, kLongestTemplateName));
    if (is_build_id(*tags.insert(to_lower(text)).first))
      return fail(Fault::invalid, "a tag cannot be a UUID, as a build's ID is");
  }
  return std::vector(tags.begin(), tags.end());
}

}  // namespace unclone
