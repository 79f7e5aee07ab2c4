// The extended attributes of files.
#pragma once

#include "base/io/fd.h"
#include "wire/files.h"

namespace unclone::agent {

/// The whole names of those that begin with `prefix`. A file system that has none gives none.
std::vector<std::string> attribute_names(const Path& path, std::string_view prefix);

/// Those whose names begin with `prefix`, without it, and up to wire::kMaxAttributeBytes.
/// A link is followed.
std::vector<wire::Attribute> read_attributes(const Path& path, std::string_view prefix);

Result<void> replace_attributes(const Path& path, const wire::Attributes& wanted);

}  // namespace unclone::agent
