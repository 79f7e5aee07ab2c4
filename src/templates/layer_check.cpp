#include "templates/layer_check.h"

#include <fcntl.h>

#include "scan/issued/issued.h"

namespace unclone::templates {

void warn_of_short_secrets(const std::set<std::string>& names, const BuildOptions& options) {
  for (const std::string& name : names) {
    if (scan::is_searchable(options.secrets.at(name).reveal())) continue;
    options.progress(Tell::warning,
                     fmt::format("the secret '{}' is too short to search the layer for", name));
  }
}

Result<void> check_layer(const Path& file, const config::Settings& settings,
                         const std::set<std::string>& names, const BuildOptions& options) {
  const scan::Image layer = TRY(scan::Image::map(TRY(Fd::open(file, O_RDONLY))));
  if (layer.data_size() > settings.max_image_size) {
    return fail(Fault::too_large, "the build has written more than max_image_size, which is {}",
                format_size(settings.max_image_size));
  }
  std::vector<std::string_view> values;
  values.reserve(names.size());
  for (const std::string& name : names) values.push_back(options.secrets.at(name).reveal());
  const std::vector<scan::Hit> hits = TRY(scan::find_issued(layer, values));
  if (hits.empty()) return {};
  return fail(Fault::failed, "it left the secret '{}' on the disk, where every clone would have it",
              *std::next(names.begin(), static_cast<std::ptrdiff_t>(hits.front().secret)));
}

}  // namespace unclone::templates
