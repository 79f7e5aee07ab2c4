// The files that go with a request to build a template.
#pragma once

#include "image/recipe.h"
#include "image/recipe_files.h"

namespace unclone::cli {

/// The files that a recipe names, each with its path from the template file's `folder`. Any that
/// lie outside it are left out, for the daemon to refuse with their line.
Result<std::vector<image::TreeEntry>> files_to_send(const image::Recipe& recipe,
                                                    const Path& folder);

/// What a Dockerfile and its context are called in a request that has no template file.
inline constexpr const char* kSentDockerfile = "Dockerfile";
inline constexpr const char* kSentContext = "context";

/// The recipe's Dockerfile, its patterns, and what those leave of its context.
Result<std::vector<image::TreeEntry>> dockerfile_to_send(const image::Recipe& recipe,
                                                         const Path& file = kSentDockerfile,
                                                         const Path& context = kSentContext);

}  // namespace unclone::cli
