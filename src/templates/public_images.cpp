#include "templates/public_images.h"

#include "image/recipe.h"
#include "sandbox/snapshot_scan.h"

namespace unclone::templates {

Result<std::vector<std::string>> published_by(const config::Settings& settings,
                                              const oci::Reference& reference,
                                              const oci::Image& image, const Path& layer) {
  const std::vector<std::string> none;
  if (reference.transport != oci::Reference::Transport::registry ||
      !image::check_registry(reference.text(), settings.registries)) {
    return none;
  }
  std::vector<std::string> digests = TRY(sandbox::digests_of_findings(layer));
  if (digests.empty()) return none;
  const oci::Access anonymous{.insecure = settings.insecure_registries,
                              .largest = settings.max_image_size,
                              .confinement = settings.confinement};
  const WorkFolder work = TRY(settings.make_work_folder());
  const Progress silent = [](Tell, std::string_view) {};
  const Result<oci::Image> same = oci::Image::open(reference, anonymous, work, silent);
  if (!same && same.error().fault == Fault::interrupted) return Failure(same.error());
  if (!same || same->digest() != image.digest()) return none;
  return digests;
}

}  // namespace unclone::templates
