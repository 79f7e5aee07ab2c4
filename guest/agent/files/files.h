// The calls of wire/files.h that make, write and read files.
#pragma once

#include "base/io/fd.h"
#include "wire/files.h"

namespace unclone::agent {

/// A FIFO or a device could make the agent wait for ever, so only plain files are served.
Result<void> check_plain(const Path& path, mode_t type);
Result<Fd> open_plain_file(const Path& path, int flags, mode_t mode = 0);

/// Writes to the place itself, for a request that is no upload.
Result<void> write_in_place(const wire::WriteFile& request);

Result<wire::Done> perform(const wire::MakeFolder& request);
Result<wire::Done> perform(const wire::MakeLink& request);

}  // namespace unclone::agent
