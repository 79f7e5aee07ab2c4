// What a build is given besides its recipe.
#pragma once

#include <map>
#include <stop_token>
#include <string>

#include "base/progress.h"
#include "base/secret.h"
#include "image/recipe_files.h"
#include "templates/build_script.h"

namespace unclone::templates {

/// By name.
using BuildSecrets = std::map<std::string, Secret>;

/// The secret that holds "USER:PASSWORD" for the registry of the recipe's image.
inline constexpr const char* kRegistrySecret = "registry";

struct BuildOptions {
  BuildSecrets secrets;
  /// Without it every step runs, and replaces what the cache had for it.
  bool use_cache = true;
  /// The recipe's files, if they are not the host's.
  const image::RecipeFiles* uploaded = nullptr;
  /// The host's owner asked for this build, so the host's own logins to registries may be used.
  bool by_owner = true;
  /// Empty for the host's.
  Progress progress;
  /// Ends a step at once, and a pull, a boot or a bake when that is over.
  std::stop_token stop;
  /// The build's ID, if the caller has already given one out. Such a caller starts sandboxes by ID,
  /// so a build that loses its last tag to this one stays for a while.
  std::string id;
  /// As parse_tags gives them. None means the default tag.
  std::vector<std::string> tags;
  /// What the host and the tenant's quota have room for. A Dockerfile's builder leaves half of it.
  std::uint64_t most_memory = UINT64_MAX;
  /// Writes the recipe's steps, if it has none of its own.
  BuildScript* script = nullptr;

  static Error called_off() { return {Fault::interrupted, "the build was called off"}; }
  Result<void> check_wanted() const {
    return stop.stop_requested() ? Result<void>(Failure(called_off())) : Result<void>();
  }
};

}  // namespace unclone::templates
