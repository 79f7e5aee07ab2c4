// The Dockerfile that buildah is given in place of the user's.
//
// It has only the stages that the target needs, and names images as the builder's VM has them.
// It also makes up for where buildah 1.39 differs from Docker. Above all, buildah's cache overlooks
// the values of ARGs, some here-documents and what is mounted. So a LABEL with their digest comes
// before the steps that depend on them.
#pragma once

#include <functional>
#include <set>

#include "image/recipe.h"
#include "templates/dockerfile/instructions.h"

namespace unclone::templates::dockerfile {

struct Sources {
  struct Image {
    /// In hex. It changes with the image.
    std::string digest;
    std::string user;
  };
  /// By the name that the Dockerfile has for it.
  std::function<Result<Image>(const std::string& name)> image;
  /// The digest of a file or folder of the context, which is "/".
  std::function<Result<std::string>(const Path& path)> files;
};

struct Plan {
  struct Step {
    /// "LINE: INSTRUCTION", as the user wrote it.
    std::string name;
    /// It is no instruction of the user's, but stands beside that one.
    bool is_added = false;
    /// For a step that makes files: the digest of `text` up to its end.
    std::string key;
  };

  std::string text;
  /// Each begins with its FROM.
  std::vector<std::vector<Step>> stages;
  /// The names of its mounts of those types.
  std::set<std::string> caches;
  std::set<std::string> secrets;
  /// "NAME=value" for what its ARGs and ENVs set, with no variable replaced.
  std::vector<std::string> variables;
  /// An ADD fetches something that may have changed since the last build.
  bool downloads = false;
};

/// A mistake is reported as "LINE: cause".
Result<Plan> make_plan(const File& file, const image::DockerBuild& options, const Sources& sources);

}  // namespace unclone::templates::dockerfile
