// A Dockerfile's context: the folder that it copies from, less what .dockerignore excludes.
//
// In all of these, `uploaded` is null if the files are the host's own.
#pragma once

#include "image/recipe.h"
#include "image/recipe_files.h"

namespace unclone::image {

/// The one that applies: the Dockerfile's own, or else the context's.
Result<std::optional<Path>> find_ignore_file(const Recipe& recipe, const RecipeFiles* uploaded);

/// What is not excluded, as it is to appear at `to`: first the context itself, and parents before
/// what is in them. No link in it is followed. Sockets, pipes and devices are left out.
Result<std::vector<TreeEntry>> list_context(const Recipe& recipe, const RecipeFiles* uploaded,
                                            const Path& to);

}  // namespace unclone::image
