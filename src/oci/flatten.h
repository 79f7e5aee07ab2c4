// Adding up an image's layers to one file system.
//
// Each layer is unpacked once. Its files' content waits in a spool, which is a single nameless
// file, until the last layer has decided which files there are. Only theirs is copied on.
#pragma once

#include "base/io/work_folder.h"
#include "base/progress.h"
#include "oci/manifest.h"

namespace unclone::oci {

/// `blobs` has one for each of `layers`.
Result<void> flatten(std::span<const Layer> layers, std::span<const Blob> blobs,
                     std::uint64_t largest, const WorkFolder& work, const Progress& progress,
                     const Path& file);

}  // namespace unclone::oci
