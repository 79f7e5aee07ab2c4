// What the agent tells of files.
#pragma once

#include <map>

#include "wire/files.h"

namespace unclone::agent {

/// For one call: it remembers the names of the owners that it has met.
class Describer {
 public:
  explicit Describer(std::optional<wire::WantedDetails> wanted = {}) : wanted_(std::move(wanted)) {}

  Result<wire::FileInfo> describe(const Path& path);

 private:
  wire::FileDetails details_of(const Path& path, const wire::FileInfo& file,
                               std::string_view attribute_prefix);

  std::optional<wire::WantedDetails> wanted_;
  std::map<std::uint32_t, std::string> users_;
  std::map<std::uint32_t, std::string> groups_;
};

}  // namespace unclone::agent
