#include "agent/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/attributes.h"
#include "agent/place.h"
#include "base/fd.h"
#include "base/file.h"
#include "wire/processes.h"

namespace unclone::agent {
namespace {

/// A FIFO or a device could make the agent wait for ever, so only plain files are served.
Result<Fd> open_plain_file(const Path& path, int flags, mode_t mode = 0) {
  struct stat status{};
  if (::stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    return fail(Fault::invalid, "{} is {}", path,
                S_ISDIR(status.st_mode) ? "a folder" : "not a plain file");
  }
  return Fd::open(path, flags | O_NONBLOCK | O_NOCTTY, mode);
}

}  // namespace

Result<wire::Done> perform(const wire::WriteFile& request) {
  return at_place(request.place, [&](const Path& path) -> Result<wire::Done> {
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

Result<wire::FileData> perform(const wire::ReadFile& request) {
  return at_place(request.place, [&](const Path& path) -> Result<wire::FileData> {
    const Fd file = TRY(open_plain_file(path, O_RDONLY));
    std::string data(std::min<std::size_t>(request.length, wire::kMaxData), '\0');
    data.resize(TRY(file.read_at(request.offset, data)));
    return wire::FileData{std::move(data)};
  });
}

Result<wire::Done> perform(const wire::MakeFolder& request) {
  return at_place(request.place, [&](const Path& path) -> Result<wire::Done> {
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
  return at_place(request.place, [&](const Path& path) -> Result<wire::Done> {
    TRY(make_folders(path.parent_path(), 0755));
    ::unlink(path.c_str());
    if (::symlink(request.target.c_str(), path.c_str()) != 0) return fail_errno("link {}", path);
    return {};
  });
}

}  // namespace unclone::agent
