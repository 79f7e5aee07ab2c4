#include "cli/mcp/host_folders.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "base/text/text.h"

namespace unclone::cli::mcp {
namespace {

/// Without "." and a last slash.
Path tidy_path(const Path& path) {
  Path tidy;
  for (const Path& part : path) {
    if (!part.empty() && part != ".") tidy /= part;
  }
  return tidy;
}

}  // namespace

Result<Fd> HostPath::open(int flags) const {
  open_how how{.flags = static_cast<std::uint64_t>(flags | O_CLOEXEC),
               .resolve = RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS};
  const char* const inner = inner_.empty() ? "." : inner_.c_str();
  Fd file(static_cast<int>(::syscall(SYS_openat2, top_->get(), inner, &how, sizeof how)));
  if (file) return file;
  if (errno == EXDEV)
    return fail(Fault::denied, "{} has a link that is absolute, or leads out of the folder",
                shown_);
  return fail_errno("open {}", shown_);
}

Result<Fd> HostPath::make_folder() const {
  Result<Fd> folder = open(O_PATH | O_DIRECTORY);
  if (folder || folder.error().fault != Fault::not_found || inner_.empty()) return folder;
  const Fd above = TRY(parent().make_folder());
  if (::mkdirat(above.get(), name().c_str(), 0777) != 0 && errno != EEXIST)
    return fail_errno("make the folder {}", shown_);
  return open(O_PATH | O_DIRECTORY);
}

Result<HostFolders> HostFolders::open(const std::vector<std::string>& paths) {
  HostFolders all;
  for (const std::string& path : paths) {
    Fd top = TRY(Fd::open(path, O_PATH | O_DIRECTORY));
    std::error_code error;
    const Path real = std::filesystem::canonical(path, error);
    if (error) return fail(Fault::invalid, "cannot resolve {}: {}", path, error.message());
    all.folders_.push_back(
        {tidy_path(std::filesystem::absolute(path, error)), real, std::move(top)});
  }
  return all;
}

std::string HostFolders::names() const {
  std::vector<std::string> names;
  names.reserve(folders_.size());
  for (const Folder& folder : folders_) names.push_back(folder.real);
  return join(names, ", ");
}

Result<HostPath> HostFolders::locate(const std::string& path) const {
  const Path whole = tidy_path(path);
  if (path.size() >= PATH_MAX || path.find('\0') != std::string::npos ||
      std::ranges::count(whole, Path("..")) > 0) {
    return fail(Fault::invalid, "host_path must be under {} bytes, with no '..' or NUL", PATH_MAX);
  }
  // The agent may have another working folder in mind than the server has.
  if (whole.is_relative())
    return fail(Fault::invalid, "host_path must be absolute, and in one of: {}", names());
  for (const Folder& folder : folders_) {
    for (const Path& top : {folder.real, folder.given}) {
      if (std::ranges::mismatch(top, whole).in1 == top.end())
        return HostPath(folder.top, tidy_path(whole.lexically_relative(top)), whole);
    }
  }
  return fail(Fault::denied, "{} is outside the folders that the user has allowed for this: {}",
              whole, names());
}

}  // namespace unclone::cli::mcp
