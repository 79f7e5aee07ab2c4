#include "jail/membership.h"

#include <algorithm>

#include "base/text/text.h"

namespace unclone::jail {
namespace {

/// In mountinfo a blank or a backslash is a backslash and three octal digits.
Path unescape_path(std::string_view field) {
  std::string path;
  while (!field.empty()) {
    const std::optional<std::uint8_t> code = field.front() == '\\' && field.size() >= 4
                                                 ? parse_number<std::uint8_t>(field.substr(1, 3), 8)
                                                 : std::nullopt;
    path += code ? static_cast<char>(*code) : field.front();
    field.remove_prefix(code ? 4 : 1);
  }
  return path;
}

}  // namespace

std::optional<Membership> membership_in(std::string_view groups, std::string_view mounts,
                                        std::string_view controller) {
  const auto names_it = [&](std::string_view list) {
    return std::ranges::count(split(list, ','), controller) != 0;
  };
  Path own;
  for (std::string_view line : split(groups, '\n')) {
    // "NUMBER:CONTROLLERS:PATH"
    line.remove_prefix(line.find(':') + 1);
    const std::string_view list = line.substr(0, line.find(':'));
    if (list.size() == line.size()) continue;
    if (controller.empty() ? list.empty() : names_it(list)) own = line.substr(list.size() + 1);
  }
  if (!own.is_absolute()) return std::nullopt;
  for (const std::string_view line : split(mounts, '\n')) {
    // The fourth field is the part of the hierarchy that is mounted, and the fifth is where.
    const std::vector<std::string_view> fields = split(line, ' ');
    if (fields.size() < 10) continue;
    const std::string_view type = fields[fields.size() - 3];
    if (controller.empty() ? type != "cgroup2" : type != "cgroup" || !names_it(fields.back())) {
      continue;
    }
    const Path below = own.lexically_relative(unescape_path(fields[3]));
    if (below.empty() || std::ranges::count(below, "..") != 0) continue;
    const Path top = unescape_path(fields[4]);
    return Membership{top, below == "." ? top : top / below};
  }
  return std::nullopt;
}

}  // namespace unclone::jail
