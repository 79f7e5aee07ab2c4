// The templates behind creates that name an image, as "docker://NAME", and no template.
//
// Each tenant has its own. One is built at its first use, and built again in the background when it
// is used after a day. So one that is a week old has not been used for six days, and is removed.
#pragma once

#include "service/operations/templates.h"
#include "service/state/named_locks.h"

namespace unclone::service {

/// The recipe of the template for an image in a registry. Empty if `origin` names no such image.
Result<std::optional<image::Recipe>> recipe_of_image(std::string_view origin);

struct ImageTemplates {
  /// Without `wait`, one that must be built first is Fault::not_baked. `by_owner` lifts the limit
  /// on registries, and lets a pull use the host's logins.
  Result<catalog::Template> get(const std::string& tenant, const image::Recipe& recipe,
                                bool by_owner, bool wait) const;
  Result<void> remove_unused() const;

  const config::Config& config;
  catalog::Database& database;
  NamedLocks& locks;
  const TemplateOperations& templates;
  mutable std::mutex mutex;
  /// By build: when it may next be tried to replace it.
  mutable std::map<std::string, Deadline> next_tries;

 private:
  Result<std::optional<catalog::Template>> find(const std::string& tenant,
                                                const image::Recipe& recipe) const;
  void refresh_if_old(const catalog::Template& built, image::Recipe recipe, bool by_owner) const;
};

}  // namespace unclone::service
