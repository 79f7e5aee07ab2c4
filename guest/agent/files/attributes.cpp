#include "agent/files/attributes.h"

#include <sys/xattr.h>

#include "base/text/text.h"

namespace unclone::agent {

std::vector<std::string> attribute_names(const Path& path, std::string_view prefix) {
  std::string all(std::max<ssize_t>(::listxattr(path.c_str(), nullptr, 0), 0), '\0');
  if (all.empty()) return {};
  all.resize(std::max<ssize_t>(::listxattr(path.c_str(), all.data(), all.size()), 0));
  std::vector<std::string> names;
  for (const std::string_view name : split(all, '\0')) {
    if (name.starts_with(prefix)) names.emplace_back(name);
  }
  return names;
}

std::vector<wire::Attribute> read_attributes(const Path& path, std::string_view prefix) {
  std::vector<wire::Attribute> found;
  std::size_t room = wire::kMaxAttributeBytes;
  for (const std::string& name : attribute_names(path, prefix)) {
    if (name.size() >= room) break;
    std::string value(room - name.size(), '\0');
    const ssize_t size = ::getxattr(path.c_str(), name.c_str(), value.data(), value.size());
    if (size < 0) continue;
    room -= name.size() + size;
    found.push_back({name.substr(prefix.size()), value.substr(0, size)});
  }
  return found;
}

Result<void> replace_attributes(const Path& path, const wire::Attributes& wanted) {
  for (const std::string& name : attribute_names(path, wanted.prefix)) {
    if (::removexattr(path.c_str(), name.c_str()) != 0 && errno != ENODATA)
      return fail_errno("remove the attribute {} of {}", name, path);
  }
  for (const auto& [key, value] : wanted.entries) {
    const std::string name = wanted.prefix + key;
    if (::setxattr(path.c_str(), name.c_str(), value.data(), value.size(), 0) != 0)
      return fail_errno("set the attribute {} of {}", name, path);
  }
  return {};
}

}  // namespace unclone::agent
