// What Unclone itself does to the files of every sandbox, which is left out of a comparison.
#pragma once

#include <string>

namespace unclone::diff {

inline constexpr std::string_view kHostsFile = "/etc/hosts";

/// Whether it is part of a sandbox's identity, or a place where the agent mounts something.
bool is_renewed_or_mounted(const std::string& path);
/// Whether the agent writes it when a template boots.
bool is_written_at_boot(std::string_view path);
/// What is in such a folder is the user's.
bool is_folder_made_at_boot(const std::string& path);
/// That file's content, without the line that gives the sandbox's own name.
std::string without_own_host(std::string hosts);

}  // namespace unclone::diff
