// Steps that can be written only once the image or template that they start from is known, as
// when they extend its PATH. They are run and cached like a recipe's, but not stored with it.
#pragma once

#include "base/io/fd.h"
#include "image/recipe.h"

namespace unclone::templates {

class BuildScript {
 public:
  BuildScript() = default;
  BuildScript(const BuildScript&) = delete;
  BuildScript& operator=(const BuildScript&) = delete;
  virtual ~BuildScript() = default;

  /// Returns the steps, which see the parent's environment. `recipe` has inherited from `parent`,
  /// and is changed into what the steps leave for the template's sandboxes.
  virtual Result<std::vector<image::Step>> write(image::Recipe& recipe,
                                                 const image::Recipe& parent) = 0;
  /// How many of the first steps may be taken from the cache.
  virtual std::size_t reusable_steps() const = 0;
  /// The file that a step's `input` names.
  virtual Result<Fd> open_input(const std::string& digest) const = 0;
  /// That step is about to run. One past the last means that they are all done.
  virtual void reach(std::size_t step) = 0;
};

}  // namespace unclone::templates
