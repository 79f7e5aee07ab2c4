// The calls of wire/files.h that describe, list, move and remove.
#pragma once

#include "base/result.h"
#include "wire/files.h"

namespace unclone::agent {

Result<wire::FileInfo> perform(const wire::StatFile& request);
Result<wire::FolderPage> perform(const wire::ListFolder& request);
Result<wire::Done> perform(const wire::MoveFile& request);
Result<wire::Done> perform(const wire::RemoveFile& request);

}  // namespace unclone::agent
