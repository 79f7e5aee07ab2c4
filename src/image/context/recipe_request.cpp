#include "image/context/recipe_request.h"

#include "base/process/environment.h"
#include "image/context/dockerfile_paths.h"

namespace unclone::image {
namespace {

Result<Recipe> recipe_of_dockerfile(const RecipeRequest& request, const RecipeFiles* uploaded) {
  if (!request.name) return fail(Fault::invalid, "give a name for the Dockerfile's template");
  Recipe recipe{.refuse_cryptographic = true, .docker = {.starts_command = true}};
  TRY(about("the Dockerfile", set_dockerfile(recipe, *request.dockerfile, {}, uploaded)));
  if (request.context)
    recipe.docker.context = TRY(about("the context", find_context(*request.context, {}, uploaded)));
  return recipe;
}

}  // namespace

Result<Recipe> make_recipe(const RecipeRequest& request, const RecipeRights& rights) {
  if (request.text.has_value() == request.dockerfile.has_value())
    return fail(Fault::invalid, "give either the template file's text as file, or dockerfile");
  if (request.text && request.context)
    return fail(Fault::invalid, "a template file names its own context");
  Recipe recipe = TRY(request.text ? parse_recipe(*request.text, request.file, rights)
                                   : recipe_of_dockerfile(request, rights.uploaded));
  if (!is_dockerfile(recipe.from) && (request.target || !request.arguments.empty()))
    return fail(Fault::invalid, "a target and build arguments are only for a Dockerfile");
  if (request.name) recipe.name = TRY(parse_own_name(*request.name));
  if (request.target) TRY(set_target(recipe, *request.target));
  recipe.docker.arguments = overlay(std::move(recipe.docker.arguments), request.arguments);
  recipe.size = {request.cpus.value_or(recipe.size.cpus),
                 request.memory.value_or(recipe.size.memory)};
  TRY(check_size(recipe.size));
  recipe.disk = request.disk.value_or(recipe.disk);
  return recipe;
}

}  // namespace unclone::image
