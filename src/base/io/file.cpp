#include "base/io/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/io/fd.h"

namespace unclone {

Result<std::string> read_file(const Path& path, std::size_t limit) {
  return TRY(Fd::open(path, O_RDONLY)).read_all(limit);
}

Result<void> write_file(const Path& path, std::string_view content, mode_t mode) {
  return TRY(Fd::open(path, O_WRONLY | O_CREAT | O_TRUNC, mode)).write_all(content);
}

Result<void> make_folders(const Path& path, mode_t mode) {
  Path partial;
  for (const Path& part : path) {
    partial /= part;
    if (path_exists(partial)) continue;
    if (::mkdir(partial.c_str(), mode) != 0 && errno != EEXIST) {
      return fail_errno("make the folder {}", partial);
    }
  }
  return {};
}

Result<std::vector<std::string>> list_folder(const Path& path) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(path, error), end; !error && entry != end;
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  if (error) return system_failure(error.value(), fmt::format("list {}", path));
  std::ranges::sort(names);
  return names;
}

Result<void> remove_tree(const Path& path) {
  std::error_code error;
  std::filesystem::remove_all(path, error);
  if (error) return system_failure(error.value(), fmt::format("remove {}", path));
  return {};
}

bool path_exists(const Path& path) {
  return ::access(path.c_str(), F_OK) == 0;
}

Result<void> publish(const Path& finished, const Path& name) {
  TRY(TRY(Fd::open(finished, O_RDONLY)).sync());
  if (::rename(finished.c_str(), name.c_str()) != 0) return fail_errno("create {}", name);
  return TRY(Fd::open(name.parent_path(), O_RDONLY | O_DIRECTORY)).sync();
}

}  // namespace unclone
