// The templates that have been built.
#pragma once

#include "catalog/sql/database.h"
#include "image/recipe.h"

namespace unclone::catalog {

/// The tenant of whoever runs Unclone on the host.
inline constexpr const char* kOwner = "default";

/// Who made a template's recipe. Only append.
enum class Maker : std::uint8_t { unrecorded, user, program };

/// Stored: fields may only be appended.
struct TemplateContent {
  image::Recipe recipe;
  /// The digests of its read-only disks, lowest first.
  std::vector<std::string> layers;
  /// It was built through the API, so the paths in its recipe were never the host's own.
  bool uploaded = false;
  /// The entries of its environment that look like secrets. See sandbox/template_keys.h.
  std::string sealed_keys;
  /// Catalog 5 did not record it, so for that it is worked out when the record is read.
  Maker maker = Maker::unrecorded;
  /// Only a new build by its owner can end its `problem`.
  bool is_past_rebuilding = false;
  /// For one that comes with the program: which version of its content this is.
  std::string edition;
};

struct Template {
  std::string tenant;
  /// Names this build of the template. Building it again gives another.
  std::string build;
  std::int64_t created = 0;
  TemplateContent content;
  /// How many clones the daemon keeps ready.
  std::int64_t pool = 0;
  /// Empty while it is healthy.
  std::string problem;
  /// Counts the builds of this name, from 1. The catalog sets it. Users know it as `generation`.
  std::int64_t builds = 1;

  const std::string& name() const { return content.recipe.name; }
  /// It comes with the program.
  bool is_shipped() const { return content.maker == Maker::program; }
};

/// Replaces any template of the same tenant and name, as its next build.
Result<void> put_template(Database& database, const Template& built);
/// The tenant's own template of that name, or else a public one.
Result<std::optional<Template>> find_template(Database& database, const std::string& tenant,
                                              const std::string& name);
Result<std::vector<Template>> all_templates(Database& database);
Result<std::vector<Template>> pooled_templates(Database& database);
Result<std::vector<Template>> unhealthy_templates(Database& database);
Result<void> set_template_problem(Database& database, const std::string& build,
                                  const std::string& problem, bool is_past_rebuilding = false);

Result<void> set_pool(Database& database, const Template& built, std::int64_t size);
/// What its builds left in the cache goes with it.
Result<void> remove_template(Database& database, const Template& built);

}  // namespace unclone::catalog
