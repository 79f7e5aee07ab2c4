// The body of a request to build a template: a JSON object, and then a tar of the files it names.
//
// The secrets are in the object, so they never touch a disk.
#pragma once

#include "api/v1/fields.h"
#include "templates/build_options.h"

namespace unclone::api::v1 {

struct BuildRequest {
  /// Returns the next piece of the body. An empty one is its end.
  using Reader = std::function<Result<std::string>()>;

  /// Reads the body to its end. The files go into the empty `folder`, and may hold `largest` bytes.
  static Result<BuildRequest> read(const Reader& next, const Path& folder, std::uint64_t largest);

  /// The template file's text, and what errors call it.
  std::string file;
  std::string file_name;
  templates::BuildSecrets secrets;
  bool use_cache = true;
  image::RecipeFiles files;
};

/// The field `secrets`, in which a build takes only values.
Result<templates::BuildSecrets> read_build_secrets(const Fields& body);

}  // namespace unclone::api::v1
