// Files as E2B describes them.
#pragma once

#include "api/e2b/envd/call.h"

namespace unclone::api::envd {

/// The most JSON in one answer that describes files. The guest decides how much there would be.
inline constexpr std::size_t kLargestListing = std::size_t{16} << 20;

/// These two take what such a call has answered.
Json entry_json(const wire::FileInfo& file);
/// The shorter form, for a file that was uploaded.
Json written_json(const wire::FileInfo& file);

/// The absolute path of a folder, or of a link to one.
Result<std::string> folder_at(const Call& call, const wire::Location& location);

}  // namespace unclone::api::envd
