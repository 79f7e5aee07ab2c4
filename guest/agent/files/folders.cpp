#include "agent/files/folders.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "agent/files/describer.h"
#include "agent/files/location.h"
#include "base/io/file.h"
#include "wire/processes.h"

namespace unclone::agent {
namespace {

namespace fs = std::filesystem;

/// No less than it takes in a frame.
std::size_t weight_of(const wire::FileInfo& file) {
  constexpr std::size_t kFixedFields = 64;
  std::size_t bytes =
      kFixedFields + file.name.size() + file.link_target.size() + file.problem.size();
  const wire::FileDetails& more = file.details;
  for (const auto& [name, value] : more.attributes)
    bytes += kFixedFields + name.size() + value.size();
  return bytes + more.path.size() + more.owner.size() + more.group.size() + more.link_end.size();
}

Result<void> move_entry(const Path& from, const Path& to) {
  if (::rename(from.c_str(), to.c_str()) == 0) return {};
  if (errno == EINVAL) return fail(Fault::invalid, "cannot move {} into itself", from);
  if (errno != EXDEV) return fail_errno("move {} to {}", from, to);
  std::error_code error;
  if (fs::is_directory(to, error)) return fail(Fault::conflict, "{} is a folder that exists", to);
  fs::copy(from, to,
           fs::copy_options::recursive | fs::copy_options::copy_symlinks |
               fs::copy_options::overwrite_existing,
           error);
  if (error) return system_failure(error.value(), fmt::format("move {} to {}", from, to));
  return remove_tree(from);
}

Result<void> replace_content(const Path& from, const Path& name, std::optional<mode_t> mode) {
  std::error_code error;
  const Path to = fs::weakly_canonical(name, error);
  if (error) return system_failure(error.value(), fmt::format("write {}", name));
  if (struct stat old{}; ::stat(to.c_str(), &old) == 0) {
    if (!S_ISREG(old.st_mode)) return fail(Fault::invalid, "{} is not a plain file", name);
    // A rename would need only the folder's permission.
    if (::faccessat(AT_FDCWD, to.c_str(), W_OK, AT_EACCESS) != 0)
      return fail_errno("write {}", name);
    std::ignore = ::chown(from.c_str(), old.st_uid, old.st_gid);
    mode = mode.value_or(old.st_mode & ALLPERMS);
  }
  if (::chmod(from.c_str(), mode.value_or(0644)) != 0)
    return fail_errno("set the mode of {}", name);
  return move_entry(from, to);
}

}  // namespace

Result<wire::FileInfo> perform(const wire::StatFile& request) {
  return at_location(request.location,
                     [&](const Path& path) { return Describer(request.details).describe(path); });
}

Result<wire::FolderPage> perform(const wire::ListFolder& request) {
  return at_location(request.location, [&](const Path& path) -> Result<wire::FolderPage> {
    Describer describer(request.details);
    const std::vector<std::string> names = TRY(list_folder(path));
    wire::FolderPage page;
    std::size_t bytes = 0;
    auto name = std::ranges::upper_bound(names, request.after);
    for (; name != names.end() && page.entries.size() < request.limit && bytes < wire::kMaxData;
         ++name) {
      Result<wire::FileInfo> info = describer.describe(path / *name);
      if (!info && info.error().fault == Fault::not_found) continue;  // It was removed meanwhile.
      page.entries.push_back(
          info ? *std::move(info)
               : wire::FileInfo{.name = *name,
                                .details = {.path = (path / *name).lexically_normal()},
                                .problem = info.error().message});
      bytes += weight_of(page.entries.back());
    }
    page.more = name != names.end();
    return page;
  });
}

Result<wire::Done> perform(const wire::MoveFile& request) {
  wire::Location destination = request.location;
  destination.path = request.to;
  const Path to =
      TRY(at_location(destination, [](const Path& path) { return Result<Path>(path); }));
  return at_location(request.location, [&](const Path& from) -> Result<wire::Done> {
    TRY(Describer().describe(from));
    TRY(make_folders(to.parent_path(), 0755));
    TRY(request.as_content ? replace_content(from, to, request.mode) : move_entry(from, to));
    return {};
  });
}

Result<wire::Done> perform(const wire::RemoveFile& request) {
  return at_location(request.location, [&](const Path& path) -> Result<wire::Done> {
    TRY(Describer().describe(path));
    if (request.recursive) {
      TRY(remove_tree(path));
    } else if (::remove(path.c_str()) != 0) {
      return fail_errno("remove {}", path);
    }
    return {};
  });
}

}  // namespace unclone::agent
