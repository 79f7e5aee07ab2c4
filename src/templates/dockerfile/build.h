// From a recipe's Dockerfile to an image.
//
// The tenant's cache is used twice. If nothing has changed, it has the image, and no VM is started.
// Otherwise it has the disk of the builder that came closest, on which buildah finds its steps.
#pragma once

#include "templates/base_image.h"
#include "vm/factory.h"

namespace unclone::templates::dockerfile {

/// A mistake is reported as "FILE:LINE: cause".
Result<UnpackedImage> build(vm::Factory& vms, const image::Recipe& recipe,
                            const BuildOptions& options, BuildCache& cache);

/// Gives a recipe that has no `start` the image's ENTRYPOINT and CMD, and its HEALTHCHECK.
void take_commands(image::Recipe& recipe, const oci::Configuration& image);

}  // namespace unclone::templates::dockerfile
