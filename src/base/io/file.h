// Small files and folders, by path.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace unclone {

inline constexpr std::size_t kSmallFileLimit = std::size_t{16} << 20;

Result<std::string> read_file(const Path& path, std::size_t limit = kSmallFileLimit);
Result<void> write_file(const Path& path, std::string_view content, mode_t mode = 0600);

/// Makes `path` and its missing parents, each with `mode`.
Result<void> make_folders(const Path& path, mode_t mode = 0700);
/// The names in a folder, sorted.
Result<std::vector<std::string>> list_folder(const Path& path);
/// Removes a file or a whole folder. A missing one is no error.
Result<void> remove_tree(const Path& path);
bool path_exists(const Path& path);

/// Moves a finished file or folder to its name, so that a crash leaves all of it there or none.
Result<void> publish(const Path& finished, const Path& name);

}  // namespace unclone
