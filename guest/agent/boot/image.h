// What the guest's image asks for: a user, a directory, and an init of its own.
#pragma once

#include "agent/processes/workload.h"
#include "wire/image.h"

namespace unclone::agent {

/// For the calls that name none. Empty for root, and for the user's home.
struct Defaults {
  std::string user;
  std::string directory;
};

const Defaults& image_defaults();

Result<void> apply_image(const wire::ApplyImage& request, Workload& workload,
                         std::span<const std::string> environment);

}  // namespace unclone::agent
