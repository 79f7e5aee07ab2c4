// What a recipe does in the VM of its build: its packages, its files, and each entry of `run`.
#pragma once

#include "catalog/templates.h"
#include "templates/build_options.h"
#include "vm/factory.h"

namespace unclone::templates {

struct BuildStep {
  /// Such as "the step `make`".
  std::string name;
  /// A digest of all that the disk after this step depends on, but for the values of secrets.
  std::string key;
  std::vector<std::string> secrets;
  /// Its processes are `restartable`, and may be left running.
  std::function<Result<void>(const vm::Guest&)> run;
};

/// The steps refer to all three arguments.
Result<std::vector<BuildStep>> plan_steps(const vm::Factory& vms,
                                          const catalog::TemplateContent& content,
                                          const BuildOptions& options);

}  // namespace unclone::templates
