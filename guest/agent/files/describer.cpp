#include "agent/files/describer.h"

#include <sys/stat.h>

#include "agent/account.h"
#include "agent/files/attributes.h"

namespace unclone::agent {

Result<wire::FileInfo> Describer::describe(const Path& path) {
  struct stat status{};
  if (::lstat(path.c_str(), &status) != 0) return fail_errno("examine {}", path);
  std::error_code ignored;
  wire::FileInfo file{(path.has_filename() ? path : path.parent_path()).filename(),
                      status.st_mode,
                      static_cast<std::uint64_t>(status.st_size),
                      status.st_uid,
                      status.st_gid,
                      (status.st_mtim.tv_sec * 1000) + (status.st_mtim.tv_nsec / 1'000'000),
                      S_ISLNK(status.st_mode) ? std::filesystem::read_symlink(path, ignored) : ""};
  if (wanted_) file.details = details_of(path, file, wanted_->attribute_prefix);
  return file;
}

wire::FileDetails Describer::details_of(const Path& path, const wire::FileInfo& file,
                                        std::string_view attribute_prefix) {
  if (!users_.contains(file.uid)) users_[file.uid] = user_name(file.uid);
  if (!groups_.contains(file.gid)) groups_[file.gid] = group_name(file.gid);
  const Path normal = path.lexically_normal();
  wire::FileDetails details{normal.has_filename() ? normal : normal.parent_path(), users_[file.uid],
                            groups_[file.gid], read_attributes(path, attribute_prefix)};
  if (struct stat end{}; S_ISLNK(file.mode) && ::stat(path.c_str(), &end) == 0) {
    std::error_code ignored;
    details.link_end = std::filesystem::canonical(path, ignored);
    details.link_end_mode = end.st_mode;
  }
  return details;
}

}  // namespace unclone::agent
