// The renewal steps, in order, made ready to run.
#pragma once

#include <vector>

#include "renew/step.h"

namespace unclone::renew {

class Plan {
 public:
  /// A step that cannot be prepared fails only the renewals that want it.
  static Plan prepare(const Census& census);

  /// Stops at the first step that fails.
  Result<wire::Renewed> run(const Renewal& renewal) const;

 private:
  std::vector<std::pair<const Step*, Result<Action>>> actions_;
  bool has_snakeoil_ = false;
};

}  // namespace unclone::renew
