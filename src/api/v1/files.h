// How requests name files and answers describe them, in a sandbox or in a volume.
#pragma once

#include "api/v1/call.h"
#include "wire/files.h"

namespace unclone::api::v1 {

Result<wire::Location> location_in(const Call& call);
Result<std::optional<std::uint32_t>> mode_in(const Call& call);
Result<wire::ListFolder> read_listing(const Call& call);

/// Bytes that are not UTF-8 also come as they are, in the field NAME_base64.
void set_bytes(Json& json, const std::string& name, const std::string& bytes);
Json file_json(const wire::FileInfo& file);
Json folder_json(const wire::FolderPage& page);

}  // namespace unclone::api::v1
