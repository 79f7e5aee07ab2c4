// What a public image shipped is no secret.
#pragma once

#include "config/settings.h"
#include "oci/image.h"

namespace unclone::templates {

/// For Recipe::published. It is empty unless the image is public: its registry is among
/// `registries`, and hands out the same image without a login. `layer` has the image's files.
Result<std::vector<std::string>> published_by(const config::Settings& settings,
                                              const oci::Reference& reference,
                                              const oci::Image& image, const Path& layer);

}  // namespace unclone::templates
