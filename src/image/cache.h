// The folder of things built from public packages. It holds nothing secret, and may be deleted.
#pragma once

#include <functional>

#include "base/io/work_folder.h"
#include "base/progress.h"
#include "jail/settings.h"

namespace unclone::image {

class Cache {
 public:
  explicit Cache(Path folder, jail::Settings confinement = {})
      : folder_(std::move(folder)), confinement_(std::move(confinement)) {}

  /// For the tools that its builders run.
  const jail::Settings& confinement() const { return confinement_; }

  /// Fills the folder `entry`. `work` is for whatever else it needs.
  using Builder = std::function<Result<void>(const Path& entry, const WorkFolder& work)>;

  /// The folder for `name`, built first if it is missing. It appears whole or not at all, and of
  /// several processes that want it, one builds and the others wait.
  Result<Path> get(const std::string& name, const Progress& progress, const Builder& build) const;
  bool has(const std::string& name) const;

  /// Removes the entry, if there is one, unless its file `disk` still has the noted digest.
  Result<void> discard_if_damaged(const std::string& name, const Path& disk) const;

 private:
  Path folder_;
  jail::Settings confinement_;
};

/// An entry may hold one disk, whose digest its builder notes beside it.
Result<void> note_digest(const Path& disk);
Result<std::string> noted_digest(const Path& disk);

}  // namespace unclone::image
