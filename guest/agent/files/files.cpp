#include "agent/files/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/files/attributes.h"
#include "agent/files/location.h"
#include "base/io/fd.h"
#include "base/io/file.h"

namespace unclone::agent {

Result<void> check_plain(const Path& path, mode_t type) {
  if (S_ISREG(type)) return {};
  return fail(Fault::invalid, "{} is {}", path, S_ISDIR(type) ? "a folder" : "not a plain file");
}

Result<Fd> open_plain_file(const Path& path, int flags, mode_t mode) {
  if (struct stat status{}; ::stat(path.c_str(), &status) == 0)
    TRY(check_plain(path, status.st_mode));
  return Fd::open(path, flags | O_NONBLOCK | O_NOCTTY, mode);
}

Result<void> write_in_place(const wire::WriteFile& request) {
  return at_location(request.location, [&](const Path& path) -> Result<void> {
    if (request.offset == 0) TRY(make_folders(path.parent_path(), 0755));
    const int flags = O_WRONLY | (request.offset == 0 ? O_CREAT | O_TRUNC : 0);
    const Fd file = TRY(open_plain_file(path, flags, request.mode ? 0600 : 0644));
    TRY(file.write_at(request.offset, request.data));
    if (request.mode && ::fchmod(file.get(), *request.mode) != 0) {
      return fail_errno("set the mode of {}", path);
    }
    if (!request.attributes.prefix.empty()) TRY(replace_attributes(path, request.attributes));
    return {};
  });
}

Result<wire::Done> perform(const wire::MakeFolder& request) {
  return at_location(request.location, [&](const Path& path) -> Result<wire::Done> {
    std::error_code ignored;
    if (std::filesystem::is_directory(path, ignored)) return {};
    if (path_exists(path)) return fail(Fault::conflict, "{} exists and is not a folder", path);
    TRY(make_folders(path, 0755));
    if (::chmod(path.c_str(), request.mode.value_or(0755)) != 0) {
      return fail_errno("set the mode of {}", path);
    }
    return {};
  });
}

Result<wire::Done> perform(const wire::MakeLink& request) {
  return at_location(request.location, [&](const Path& path) -> Result<wire::Done> {
    TRY(make_folders(path.parent_path(), 0755));
    ::unlink(path.c_str());
    if (::symlink(request.target.c_str(), path.c_str()) != 0) return fail_errno("link {}", path);
    return {};
  });
}

}  // namespace unclone::agent
