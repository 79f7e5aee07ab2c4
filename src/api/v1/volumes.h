// What the volume routes of /v1 and of E2B's API have in common.
#pragma once

#include "api/v1/call.h"

namespace unclone::api::v1 {

/// A list of mounts, each with some of the fields name, host_folder, path and read_only.
Result<std::vector<catalog::Mount>> read_mounts(const Fields& body, std::string_view field,
                                                Fields::Names known);

/// In bytes, from the field size_mib.
Result<std::optional<std::uint64_t>> read_volume_size(const Fields& body);

/// Makes a volume and answers with `view` of it, or passes the call on to the node that is to.
Result<Response> create_volume(const Call& call, const std::string& tenant, const Fields& body,
                               Result<Json> (*view)(const Call&, const catalog::VolumeRecord&));
Result<Response> remove_volume(const Call& call, const catalog::VolumeRecord& volume);

using ContentHandler = Result<Response> (*)(const Call&, const volume::Content&);
/// Has `handle` answer on the volume's own node.
Result<Response> with_content(const Call& call, const catalog::VolumeRecord& volume,
                              ContentHandler handle);
/// Answers with a file, likewise.
Result<Response> send_content(const Call& call, const catalog::VolumeRecord& volume,
                              const std::string& path, std::uint64_t offset);

}  // namespace unclone::api::v1
