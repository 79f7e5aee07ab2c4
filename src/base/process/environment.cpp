#include "base/process/environment.h"

#include <unistd.h>

#include <cstdlib>

#include "base/text/text.h"

namespace unclone {

std::optional<std::string> variable(const char* name) {
  const char* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): never set
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::vector<std::string> own_environment() {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
  return entries;
}

Result<std::string> environment_entry(std::string_view name, std::string_view value) {
  if (name.empty() || name.find_first_of(std::string_view("=\0", 2)) != std::string_view::npos) {
    return fail(Fault::invalid, "a variable's name cannot be empty, or hold '=' or a NUL byte");
  }
  if (value.find('\0') != std::string_view::npos) {
    return fail(Fault::invalid, "the variable {} holds a NUL byte", printable(name));
  }
  return fmt::format("{}={}", name, value);
}

std::vector<std::string> overlay(std::vector<std::string> lower,
                                 std::span<const std::string> upper) {
  for (const std::string& entry : upper) {
    const std::string prefix = entry.substr(0, entry.find('=')) + '=';
    std::erase_if(lower, [&](const std::string& old) { return old.starts_with(prefix); });
    lower.push_back(entry);
  }
  return lower;
}

std::vector<char*> to_pointers(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace unclone
