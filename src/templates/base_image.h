// An OCI image that a build starts from or copies from.
#pragma once

#include "templates/build_cache.h"
#include "templates/build_options.h"

namespace unclone::templates {

/// An image as a layer.
struct UnpackedImage {
  std::string layer;
  oci::Configuration configuration;
  /// As a recipe's.
  std::vector<std::string> published;
};

class BaseImage {
 public:
  /// Asks the registry, even if the cache has the image. `login` names one of the build's secrets,
  /// which need not exist. It refers to `settings` and `options`.
  static Result<BaseImage> open(const config::Settings& settings, const std::string& from,
                                const std::string& login, const BuildOptions& options);

  const std::string& digest() const { return image_.digest(); }
  const oci::Configuration& configuration() const { return image_.configuration(); }
  Result<UnpackedImage> unpack(BuildCache& cache) const;

 private:
  BaseImage(const config::Settings& settings, const BuildOptions& options, oci::Reference reference,
            std::unique_ptr<WorkFolder> work, oci::Image image)
      : settings_(&settings),
        options_(&options),
        reference_(std::move(reference)),
        work_(std::move(work)),
        image_(std::move(image)) {}

  /// The digests of what looks like secrets in `layer`. None unless anyone can pull the image,
  /// from a registry that tenants may use.
  Result<std::vector<std::string>> published_in(const Path& layer) const;

  const config::Settings* settings_;
  const BuildOptions* options_;
  oci::Reference reference_;
  /// The image refers to it.
  std::unique_ptr<WorkFolder> work_;
  oci::Image image_;
};

/// What a recipe that starts from this image would inherit, had it been a template.
image::Recipe as_parent(const UnpackedImage& image);

}  // namespace unclone::templates
