// Where a Dockerfile and its context are: below `folder`, or among the uploaded files.
//
// In all of these, `uploaded` is null if the files are the host's own.
#pragma once

#include "image/recipe_files.h"

namespace unclone::image {

/// Whether it is a name such as Dockerfile, containerfile, Dockerfile.dev or dev.dockerfile.
bool is_named_as_dockerfile(const Path& file);

struct DockerfilePaths {
  Path file;
  Path context;
};

/// `path` is the Dockerfile, or its folder.
Result<DockerfilePaths> find_dockerfile(std::string_view path, const Path& folder,
                                        const RecipeFiles* uploaded);
Result<Path> find_context(std::string_view path, const Path& folder, const RecipeFiles* uploaded);

/// A file that nobody named, but that is looked for. It may be a link to another below `top`.
Result<std::optional<Path>> look_for(const Path& file, const Path& top,
                                     const RecipeFiles* uploaded);

}  // namespace unclone::image
