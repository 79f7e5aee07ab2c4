#include "vmm/firecracker/version.h"

#include "base/text/text.h"

namespace unclone::vmm::firecracker {

std::optional<Version> find_version(std::string_view output, std::string_view start) {
  for (std::string_view line : split(output, '\n')) {
    if (!line.starts_with(start)) continue;
    line.remove_prefix(start.size());
    const auto parts = split(line.substr(0, line.find_first_not_of("0123456789.")), '.');
    if (parts.size() != 3) continue;
    const auto major = parse_number<unsigned>(parts[0]);
    const auto minor = parse_number<unsigned>(parts[1]);
    const auto patch = parse_number<unsigned>(parts[2]);
    if (major && minor && patch) return Version{*major, *minor, *patch};
  }
  return std::nullopt;
}

}  // namespace unclone::vmm::firecracker
