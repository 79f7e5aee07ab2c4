// A disk that is one sparse file, which every capture and every launch copies or reflinks.
#pragma once

#include "disk/disk.h"

namespace unclone::disk {

std::unique_ptr<Disk> open_plain_disk(Path file, Path work);

}  // namespace unclone::disk
