// Template files, with their sizes, durations and paths, and the lists of packages in images.
#include "base/text/text.h"
#include "image/dpkg_status.h"
#include "image/recipe.h"
#include "image/recipe_files.h"

namespace unclone::image {
namespace {

void try_as_tenant(const std::string& text) {
  const Result<Recipe> recipe =
      parse_recipe(text, "/nowhere/t.toml", {.registries = std::vector<std::string>()});
  if (recipe && (recipe->is_public || recipe->pool != 0 || recipe->from.starts_with("docker://"))) {
    std::abort();
  }
}

void try_recipe(const std::string& text) {
  const Result<Recipe> recipe = parse_recipe(text, "/nowhere/t.toml");
  if (recipe ? !check_size(recipe->size)
             : !recipe.error().message.starts_with("/nowhere/t.toml:")) {
    std::abort();
  }
  if (recipe) try_as_tenant(text);
}

void try_path(std::string_view text) {
  const Result<Path> name = name_within(text);
  if (name && !("/top" / *name).lexically_normal().native().starts_with("/top/")) std::abort();
}

}  // namespace
}  // namespace unclone::image

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  const std::string text(data, size);
  for (const char* start : {"", "name='a'\n", "name='a'\nmemory=", "name='a'\npool=",
                            "name='a'\n[[start]]\n", "name='a'\n[[run]]\n", "name='a'\n[network]\n",
                            "name='a'\nfrom=", "name='a'\nfrom='docker://"}) {
    unclone::image::try_recipe(start + text);
  }
  unclone::image::try_path(text);
  unclone::best_effort(unclone::parse_size(text));
  unclone::best_effort(unclone::parse_duration(text));
  // What was cleaned once is clean.
  const auto status = unclone::image::clean_dpkg_status(text);
  if (status && unclone::image::clean_dpkg_status(*status).value_or("?") != *status) std::abort();
  if (unclone::printable(text).find('\033') != std::string::npos) std::abort();
  return 0;
}
