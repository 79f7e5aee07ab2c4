#include "store/aws/profile.h"

#include "base/io/file.h"
#include "base/text/text.h"
#include "base/text/unicode.h"

namespace unclone::store::aws {
namespace {

/// `[ profile  "a b" ] # note` gives `profile a b`.
std::string section_of(std::string_view line) {
  std::string name;
  for (const char c : trim(line.substr(1, line.find(']') - 1))) {
    const bool blank = c == ' ' || c == '\t';
    if (c != '"' && c != '\'' && !(blank && name.ends_with(' '))) name += blank ? ' ' : c;
  }
  return name;
}

}  // namespace

Result<std::optional<Profile>> parse_profile(std::string_view bytes, std::string_view section) {
  std::optional<std::string> decoded = decode_text(bytes);
  if (!decoded) return fail(Fault::invalid, "it begins as UTF-16, but is not");
  const Secret text = Secret::take(*decoded);
  std::optional<Profile> profile;
  bool inside = false;
  // A line that is indented further than the last setting belongs to that.
  std::size_t last_indent = std::string_view::npos;
  for (const std::string_view whole : split(text.reveal(), '\n')) {
    const std::string_view line = trim(whole);
    const std::size_t indent = whole.find_first_not_of(" \t");
    if (line.empty() || line.starts_with('#') || line.starts_with(';') || indent > last_indent)
      continue;
    const bool is_heading = line.starts_with('[');
    const std::size_t mark = line.find_first_of(is_heading ? "]" : "=:");
    if (mark == std::string_view::npos) {
      return fail(Fault::invalid, "line {} is neither [SECTION] nor NAME = VALUE",
                  1 + std::count(text.reveal().data(), whole.data(), '\n'));
    }
    last_indent = is_heading ? std::string_view::npos : indent;
    if (is_heading) {
      inside = section_of(line) == section;
      if (inside && !profile) profile.emplace();
    } else if (const std::string_view value = trim(line.substr(mark + 1));
               inside && !value.empty()) {
      (*profile)[to_lower(trim(line.substr(0, mark)))] = Secret(value);
    }
  }
  return profile;
}

Result<std::optional<Profile>> read_profile(const Path& file, std::string_view section) {
  if (!path_exists(file)) return std::nullopt;
  std::string text = TRY(read_file(file));
  return about(file.native(), parse_profile(Secret::take(text).reveal(), section));
}

}  // namespace unclone::store::aws
