#include "image/context/dockerfile_paths.h"

#include <algorithm>
#include <array>

#include "base/io/file.h"
#include "base/names.h"
#include "base/text/text.h"

namespace unclone::image {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 2> kDockerfileNames = {"dockerfile", "containerfile"};

bool is_folder(const Path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

/// A path that a user gave.
Result<Path> locate(std::string_view path, const Path& folder, const RecipeFiles* uploaded) {
  if (uploaded != nullptr) return uploaded->find(path);
  std::error_code ignored;
  const Path found = fs::absolute(folder / (path.empty() ? "." : path), ignored);
  if (is_folder(found)) return fs::canonical(found, ignored);
  if (fs::is_regular_file(found, ignored))
    return fs::canonical(found.parent_path(), ignored) / found.filename();
  return fail(Fault::invalid, "there is no file or folder {}", printable(found.native()));
}

Result<Path> find_dockerfile_in(const Path& folder, const RecipeFiles* uploaded) {
  // An uploaded link is not in the folder. Sorted, "Dockerfile" comes before other spellings.
  std::vector<std::string> names = {"Dockerfile", "Containerfile"};
  std::ranges::move(TRY(list_folder(folder)), std::back_inserter(names));
  for (const std::string_view wanted : kDockerfileNames) {
    for (const std::string& name : names) {
      if (to_lower(name) != wanted) continue;
      if (const auto file = TRY(look_for(folder / name, folder, uploaded))) return *file;
    }
  }
  return fail(Fault::invalid, "the folder has no Dockerfile or Containerfile");
}

}  // namespace

bool is_named_as_dockerfile(const Path& file) {
  const std::string name = to_lower(file.filename().native());
  return !name.ends_with(".toml") &&
         std::ranges::any_of(kDockerfileNames, [&](std::string_view usual) {
           return name.starts_with(usual) || name.ends_with(usual);
         });
}

Result<std::optional<Path>> look_for(const Path& file, const Path& top,
                                     const RecipeFiles* uploaded) {
  std::error_code ignored;
  const std::optional<Path> target = uploaded != nullptr
                                         ? TRY(uploaded->follow(file))
                                         : std::optional(fs::weakly_canonical(file, ignored));
  if (!target || !fs::is_regular_file(*target, ignored)) return std::nullopt;
  if (uploaded != nullptr) return target;
  if (name_within(target->lexically_relative(top).native())) return file;
  return fail(Fault::invalid, "{} is a link that leads out of {}", file, top);
}

Result<DockerfilePaths> find_dockerfile(std::string_view path, const Path& folder,
                                        const RecipeFiles* uploaded) {
  const Path found = TRY(locate(path, folder, uploaded));
  if (!is_folder(found)) return DockerfilePaths{found, found.parent_path()};
  return DockerfilePaths{TRY(find_dockerfile_in(found, uploaded)), found};
}

Result<Path> find_context(std::string_view path, const Path& folder, const RecipeFiles* uploaded) {
  Path found = TRY(locate(path, folder, uploaded));
  if (is_folder(found)) return found;
  return fail(Fault::invalid, "'{}' is not a folder", printable(path));
}

}  // namespace unclone::image
