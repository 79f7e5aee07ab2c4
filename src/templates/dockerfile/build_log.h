// What buildah prints, told in terms of the user's Dockerfile. A step can print the same, and so
// mislead its own build's log, or have too much kept in its own cache.
#pragma once

#include "base/progress.h"
#include "templates/dockerfile/plan.h"

namespace unclone::templates::dockerfile {

class BuildLog {
 public:
  /// It refers to both.
  BuildLog(const Plan& plan, const Progress& progress) : plan_(&plan), progress_(&progress) {}

  /// Returns whether an error should quote the line.
  bool take(const std::string& line);
  /// Names the step in which the build has failed.
  Error explain(Error error) const;

  /// The short IDs of the images that the steps have made or found, and of each stage's last.
  const std::set<std::string>& steps() const { return steps_; }
  const std::map<std::size_t, std::string>& stages() const { return stages_; }

 private:
  bool take_heading(std::string_view line);
  void note_image(std::string_view id);

  const Plan* plan_;
  const Progress* progress_;
  std::size_t stage_ = 0;
  const Plan::Step* step_ = nullptr;
  std::set<std::string> steps_;
  std::map<std::size_t, std::string> stages_;
};

}  // namespace unclone::templates::dockerfile
