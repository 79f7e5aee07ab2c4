// The parameters by which E2B's SDKs narrow a list of sandboxes.
#pragma once

#include "catalog/sandboxes.h"

namespace unclone::api::e2b {

/// A query within the query, whose names and values the SDKs have escaped once more.
Result<std::vector<catalog::Label>> read_wanted_metadata(const std::string& text);

}  // namespace unclone::api::e2b
