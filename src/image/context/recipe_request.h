// What a command line or a request says to build: a template file or a Dockerfile, and changes.
#pragma once

#include "image/recipe.h"

namespace unclone::image {

struct RecipeRequest {
  /// A template file's text, and its path.
  std::optional<std::string> text;
  Path file;
  /// Or else a Dockerfile or its folder, and a context other than that folder.
  std::optional<std::string> dockerfile;
  std::optional<std::string> context;

  // These take the place of what the template file says.
  std::optional<std::string> name;
  /// "NAME=value".
  std::vector<std::string> arguments;
  std::optional<std::string> target;
  std::optional<std::uint32_t> cpus;
  std::optional<std::uint64_t> memory;
  std::optional<std::uint64_t> disk;
};

Result<Recipe> make_recipe(const RecipeRequest& request, const RecipeRights& rights = {});

}  // namespace unclone::image
