// What a disk must pass before a build keeps it as a layer.
#pragma once

#include <set>

#include "config/settings.h"
#include "templates/build_options.h"

namespace unclone::templates {

/// Warns of those of the secrets `names` that check_layer() could not find.
void warn_of_short_secrets(const std::set<std::string>& names, const BuildOptions& options);

/// Refuses one that is larger than max_image_size, or has any of the secrets `names` in it.
Result<void> check_layer(const Path& file, const config::Settings& settings,
                         const std::set<std::string>& names, const BuildOptions& options);

}  // namespace unclone::templates
