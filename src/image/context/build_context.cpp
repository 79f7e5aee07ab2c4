#include "image/context/build_context.h"

#include <sys/stat.h>

#include "base/deadline.h"
#include "base/io/file.h"
#include "base/io/wait.h"
#include "base/names.h"
#include "base/text/text.h"
#include "image/context/dockerfile_paths.h"
#include "image/context/dockerignore.h"

namespace unclone::image {
namespace {

namespace fs = std::filesystem;

/// Takes a context's entries, parents first, and keeps those that are not excluded.
class ContextFilter {
 public:
  explicit ContextFilter(Dockerignore patterns) : patterns_(std::move(patterns)) {}

  /// Its `to` is its name in the context. Returns whether it is kept.
  Result<bool> offer(TreeEntry entry) {
    TRY(check_interrupted());
    if (deadline_.passed())
      return fail(Fault::too_large, "matching the context against .dockerignore takes too long");
    if (!entry.to.empty() && patterns_.excludes(entry.to)) {
      if (S_ISDIR(entry.mode)) excluded_folders_.emplace(entry.to, entry);
      return false;
    }
    for (Path above = entry.to; above.has_parent_path();) {
      above = above.parent_path();
      kept_.insert(excluded_folders_.extract(above));
    }
    kept_.emplace(entry.to, entry);
    if (kept_.size() <= RecipeFiles::kMostEntries) return true;
    return fail(Fault::too_large, "the context has more than {} files; list some in .dockerignore",
                RecipeFiles::kMostEntries);
  }

  /// Offers what is in a folder of the host. What is excluded need not be readable.
  Result<void> walk(const Path& top, const Path& folder, bool is_kept) {
    const Result<std::vector<std::string>> names = list_folder(top / folder);
    if (!names && !is_kept) return {};
    for (const std::string& name : TRY(names)) TRY(visit(top, folder / name));
    return {};
  }

  std::vector<TreeEntry> take(const Path& to) {
    std::vector<TreeEntry> entries;
    entries.reserve(kept_.size());
    for (auto& [name, entry] : kept_) {
      entry.to = name.empty() ? to : to / name;
      entries.push_back(std::move(entry));
    }
    return entries;
  }

 private:
  Result<void> visit(const Path& top, const Path& name) {
    const Path path = top / name;
    struct stat status{};
    if (::lstat(path.c_str(), &status) != 0)
      return patterns_.excludes(name.native()) ? Result<void>() : fail_errno("copy {}", path);
    std::error_code ignored;
    if (S_ISLNK(status.st_mode))
      TRY(offer({name, S_IFLNK | ACCESSPERMS, fs::read_symlink(path, ignored)}));
    if (S_ISREG(status.st_mode)) TRY(offer({name, status.st_mode, path}));
    if (!S_ISDIR(status.st_mode)) return {};
    const bool is_kept = TRY(offer({name, status.st_mode, path}));
    if (!is_kept && !patterns_.may_include_below(name.native())) return {};
    return walk(top, name, is_kept);
  }

  Dockerignore patterns_;
  Deadline deadline_ = 5min;
  std::map<std::string, TreeEntry> kept_;
  std::map<std::string, TreeEntry> excluded_folders_;
};

}  // namespace

Result<std::optional<Path>> find_ignore_file(const Recipe& recipe, const RecipeFiles* uploaded) {
  const Path dockerfile = dockerfile_of(recipe);
  const Path context = recipe.docker.context;
  for (const Path& file : {Path(dockerfile.native() + ".dockerignore"), context / ".dockerignore",
                           context / ".containerignore"}) {
    const bool is_inside = name_within(file.lexically_relative(context).native()).has_value();
    if (auto found = TRY(look_for(file, is_inside ? context : file.parent_path(), uploaded)))
      return found;
  }
  return std::nullopt;
}

Result<std::vector<TreeEntry>> list_context(const Recipe& recipe, const RecipeFiles* uploaded,
                                            const Path& to) {
  Dockerignore patterns;
  if (const std::optional<Path> file = TRY(find_ignore_file(recipe, uploaded))) {
    patterns = TRY(Dockerignore::parse(TRY(read_file(*file, Dockerignore::kLargest)),
                                       printable(file->filename().native())));
  }
  ContextFilter filter(std::move(patterns));
  // The folder of all uploaded files is known by its path with a slash at the end.
  const Path context = recipe.docker.context;
  if (uploaded != nullptr) {
    const Path from = context == uploaded->folder() ? context / "" : context;
    for (TreeEntry& entry : uploaded->list(from, {})) TRY(filter.offer(std::move(entry)));
  } else {
    TRY(filter.offer({{}, S_IFDIR | 0755, context}));
    TRY(filter.walk(context, {}, true));
  }
  return filter.take(to);
}

}  // namespace unclone::image
