// The template `docker`: a layer over `base`, with Docker's daemon running.
#pragma once

#include "image/assembly.h"

namespace unclone::image {

ShippedTemplate docker_template();

}  // namespace unclone::image
