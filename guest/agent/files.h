// The calls of wire/files.h that make, write and read files.
#pragma once

#include "base/result.h"
#include "wire/files.h"

namespace unclone::agent {

Result<wire::Done> perform(const wire::WriteFile& request);
Result<wire::FileData> perform(const wire::ReadFile& request);
Result<wire::Done> perform(const wire::MakeFolder& request);
Result<wire::Done> perform(const wire::MakeLink& request);

}  // namespace unclone::agent
