// A Dockerfile and its context: the folder that it copies from, less what .dockerignore excludes.
//
// In all of these, `uploaded` is null if the files are the host's own.
#pragma once

#include "image/recipe.h"
#include "image/recipe_files.h"

namespace unclone::image {

inline bool is_dockerfile(std::string_view from) {
  return from.starts_with(kDockerfilePrefix);
}

inline Path dockerfile_of(const Recipe& recipe) {
  return recipe.from.substr(kDockerfilePrefix.size());
}

/// Whether it is a name such as Dockerfile, containerfile, Dockerfile.dev or dev.dockerfile.
bool is_named_as_dockerfile(const Path& file);

/// Sets the recipe's `from`, and its context to the Dockerfile's folder. `path` is the Dockerfile
/// or its folder, from `folder` or among the uploaded files.
Result<void> set_dockerfile(Recipe& recipe, std::string_view path, const Path& folder,
                            const RecipeFiles* uploaded);
Result<void> set_context(Recipe& recipe, std::string_view path, const Path& folder,
                         const RecipeFiles* uploaded);
Result<void> set_target(Recipe& recipe, std::string_view stage);

/// The one that applies: the Dockerfile's own, or else the context's.
Result<std::optional<Path>> find_ignore_file(const Recipe& recipe, const RecipeFiles* uploaded);

/// What is not excluded, as it is to appear at `to`: first the context itself, and parents before
/// what is in them. No link in it is followed. Sockets, pipes and devices are left out.
Result<std::vector<TreeEntry>> list_context(const Recipe& recipe, const RecipeFiles* uploaded,
                                            const Path& to);

}  // namespace unclone::image
