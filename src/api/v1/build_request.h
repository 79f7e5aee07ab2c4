// The body of a request to build a template: a JSON object, and then a tar of the files it names.
//
// The secrets are in the object, so they never touch a disk.
#pragma once

#include "api/v1/fields.h"
#include "image/context/recipe_request.h"
#include "templates/build_options.h"

namespace unclone::api::v1 {

struct BuildRequest {
  /// Returns the next piece of the body. An empty one is its end.
  using Reader = std::function<Result<std::string>()>;

  /// Reads the body to its end. The files go into the empty `folder`, and may hold `largest` bytes.
  static Result<BuildRequest> read(const Reader& next, const Path& folder, std::uint64_t largest,
                                   image::RecipeFiles::Meter meter = {});

  /// Its `file` is only what errors call the template file.
  image::RecipeRequest recipe;
  templates::BuildSecrets secrets;
  bool use_cache = true;
  image::RecipeFiles files;
};

/// The field `secrets`, in which a build takes only values.
Result<templates::BuildSecrets> read_build_secrets(const Fields& body);

}  // namespace unclone::api::v1
