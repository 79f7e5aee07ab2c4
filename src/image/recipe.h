// A template file: what goes into the image, and what runs when the snapshot is taken.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/text/units.h"
#include "net/egress.h"
#include "vmm/vmm.h"
#include "wire/codec.h"

namespace unclone::image {

inline constexpr std::string_view kBaseTemplate = "base";

inline constexpr std::uint32_t kLargestPool = 1000;

struct Copy {
  /// Absolute, on the host.
  std::string from;
  std::string to;
};

struct Start {
  /// A script for the shell. With `arguments`, it only stands for them in messages.
  std::string command;
  std::string user;
  std::string directory;
  /// Each clone gets a new process, and not a copy of this one.
  bool restart = false;
  /// Run as they are, with no shell.
  std::vector<std::string> arguments;
  /// If it fails, the bake only warns.
  bool may_fail = false;
  /// The agent starts it again whenever it ends.
  bool keeps_running = false;
};

/// One entry of `run`. Its command is as a Start's is.
struct Step {
  std::string command;
  std::vector<std::string> arguments;
  /// Empty for the recipe's.
  std::string user;
  std::string directory;
  /// The names of the build's secrets that it is given.
  std::vector<std::string> secrets;
  /// Over the recipe's, for this step alone.
  std::vector<std::string> environment;
  /// The digest of a file that came with the build, which is the step's standard input.
  std::string input;
};

inline constexpr std::string_view kDockerfilePrefix = "dockerfile:";

/// How the Dockerfile that a recipe's `from` names is built.
struct DockerBuild {
  /// The folder that it copies from. Absolute, on the host, as the path in `from` is.
  std::string context;
  /// "NAME=value", for its ARGs.
  std::vector<std::string> arguments;
  /// A stage's name. Empty for the last.
  std::string target;
  /// The recipe has no `start` of its own, so the image's ENTRYPOINT and CMD are started.
  bool starts_command = false;
  /// The recipe's `ready` is the image's HEALTHCHECK. If that does not pass, the bake only warns.
  bool checks_health = false;
};

/// Limits who shares an address-space layout. A limit of 0 is none.
struct Layouts {
  std::uint32_t bakes = 1;
  std::uint64_t rotate_after_ms = 0;
  std::uint32_t rotate_after_clones = 0;
  bool per_tenant = false;
};

/// Stored in the catalog: fields may only be appended.
struct Recipe {
  std::string name;
  /// A template's name, the text of an oci::Reference, or kDockerfilePrefix and a path.
  std::string from = std::string(kBaseTemplate);
  vmm::Size size = {1, 512 * kMiB};
  std::uint64_t disk = 8 * kGiB;
  std::vector<std::string> environment;
  std::vector<std::string> packages;
  std::vector<Copy> copies;
  wire::Retired unused{};
  std::vector<Start> starts;
  std::string ready;
  std::uint64_t ready_timeout_ms = 120'000;
  /// Every tenant may use the template.
  bool is_public = false;
  /// How many clones the daemon keeps ready.
  std::uint32_t pool = 0;
  /// A snapshot that could be copied must have no process that is not covered.
  bool refuse_uncovered = false;
  Layouts layouts;
  /// What the scan of its bakes passes over: kinds, and findings' IDs.
  std::vector<std::string> allowed_secrets;
  /// For its build, its bakes, and the sandboxes whose creator does not say. Empty for the host's.
  std::optional<net::Egress> egress;
  /// For its processes, and the commands that name none. Empty for root, and the user's home.
  std::string user;
  std::string directory;
  /// The image's own init. Empty for none.
  std::vector<std::string> init;
  /// To `ready` as a Start's arguments are to its command.
  std::vector<std::string> ready_arguments;
  std::vector<Step> steps;
  /// It does not take the init of its image or its parent.
  bool without_init = false;
  /// No bake or fresh clone may have a cryptographic generator that is not renewed. It is false in
  /// the templates of catalog 5, whose rebakes must not begin to fail.
  bool refuse_cryptographic = false;
  DockerBuild docker;
  /// The digests of what looks like secrets in the public images that it was built from.
  std::vector<std::string> published;
};

Recipe base_recipe();

/// Whether a recipe's `from` names an OCI image, and not a template.
inline bool is_image(std::string_view from) {
  return from.find("://") != std::string_view::npos || from.starts_with("oci:") ||
         from.starts_with("docker-archive:") || from.starts_with(kDockerfilePrefix);
}

class RecipeFiles;

/// What a recipe may ask for. By default it is the host's owner's, and may ask for anything.
struct RecipeRights {
  /// If the recipe came with files of its own, it can name no others.
  const RecipeFiles* uploaded = nullptr;
  /// For a tenant, who also cannot make a template public or give it a pool.
  std::optional<std::vector<std::string>> registries;
  std::function<Result<void>(const net::Egress&)> check_egress;
};

/// A mistake is reported as "FILE:LINE: cause". Files to copy are found from the file's folder.
Result<Recipe> parse_recipe(std::string_view text, const Path& file,
                            const RecipeRights& rights = {});

/// Refuses an image that is in a registry other than these.
Result<void> check_registry(std::string_view from, std::span<const std::string> registries);

Result<void> check_size(vmm::Size size);

/// The size of a writable disk, in whole MiB.
Result<std::uint64_t> parse_disk(std::string_view text);
inline constexpr std::uint64_t kSmallestDisk = 64 * kMiB;
inline constexpr std::uint64_t kLargestDisk = 1024 * kGiB;

/// The name of a template that is to be built.
Result<std::string> parse_own_name(std::string_view name);

inline bool is_dockerfile(std::string_view from) {
  return from.starts_with(kDockerfilePrefix);
}

inline Path dockerfile_of(const Recipe& recipe) {
  return recipe.from.substr(kDockerfilePrefix.size());
}

/// Sets the recipe's `from`, and its context to the Dockerfile's folder. See `find_dockerfile`.
Result<void> set_dockerfile(Recipe& recipe, std::string_view path, const Path& folder,
                            const RecipeFiles* uploaded);
Result<void> set_target(Recipe& recipe, std::string_view stage);

}  // namespace unclone::image
