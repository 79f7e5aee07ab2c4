// The templates that have been built. A template is a name with builds, and a build is kept while
// a tag points at it.
#pragma once

#include "base/template_reference.h"
#include "catalog/sql/database.h"
#include "image/recipe.h"

namespace unclone::catalog {

/// The tenant of whoever runs Unclone on the host.
inline constexpr const char* kOwner = "default";

/// Who made a template's recipe. A user's `script` leaves no steps in it. Only append.
enum class Maker : std::uint8_t { unrecorded, user, program, script };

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

struct Tag {
  std::string name;
  std::int64_t assigned = 0;
};

/// One build of a template.
struct Template {
  std::string tenant;
  /// Names its bakes. Builds with the same content share it.
  std::string build;
  std::int64_t created = 0;
  TemplateContent content;
  /// How many clones the daemon keeps ready. Only the default build has any.
  std::int64_t pool = 0;
  /// Empty while it is healthy.
  std::string problem;
  /// Counts the builds of this name, from 1. The catalog sets it. Users know it as `generation`.
  std::int64_t builds = 1;
  /// Empty if it comes with the program, or is from catalog 5.
  std::string given_id;
  std::vector<Tag> tags;

  const std::string& name() const { return content.recipe.name; }
  /// A UUID, by which users know this build.
  std::string id() const;
  /// Finds this very build.
  std::string reference() const { return tenant + '/' + name() + ':' + id(); }
  std::vector<std::string> tag_names() const;
  bool has_tag(std::string_view tag) const;
  /// It comes with the program.
  bool is_shipped() const { return content.maker == Maker::program; }
};

/// Records the template's next build, and moves its tags to it, or the default tag if it has none.
/// A build that loses its last tag can be found by its ID for `grace`.
Result<void> put_template(Database& database, const Template& built, Milliseconds grace = {});
/// Gives a recorded build the content of `rebuilt`. It keeps its ID and its tags.
Result<void> replace_build(Database& database, const Template& old, const Template& rebuilt);
/// Records all the builds of a template from another catalog, as they are.
Result<void> copy_template(Database& database, std::span<const Template> builds);

/// The build that an TemplateReference names: of the tenant's own template, or else of a
/// public one.
Result<std::optional<Template>> find_template(Database& database, const std::string& tenant,
                                              const std::string& reference);
/// The same, or an error that says which part of the reference was not found.
Result<Template> get_build(Database& database, const std::string& tenant,
                           const std::string& reference);
/// All builds of that template that the tenant may use, newest first. A tag plays no part.
Result<std::vector<Template>> find_builds(Database& database, const std::string& tenant,
                                          const std::string& reference);
Result<bool> has_template(Database& database, const std::string& tenant, const std::string& name);
/// Newest first.
Result<std::vector<Template>> builds_of(Database& database, const Template& built);
/// By name, and then newest first.
Result<std::vector<Template>> all_builds(Database& database);
/// Of each template among these, which are in that order, the default build or else the newest.
std::vector<Template> main_builds(std::vector<Template> builds);
Result<std::vector<Template>> all_templates(Database& database);
Result<std::vector<Template>> pooled_templates(Database& database);
Result<std::vector<Template>> unhealthy_templates(Database& database);
Result<void> set_template_problem(Database& database, const std::string& build,
                                  const std::string& problem, bool is_past_rebuilding = false);

/// Takes them from the template's other builds.
Result<void> assign_tags(Database& database, const Template& built,
                         std::span<const std::string> tags);
/// From whichever builds of its template have them. The template goes with its last build.
Result<void> remove_tags(Database& database, const Template& built,
                         std::span<const std::string> tags);
/// Forgets the builds that have no tag, and whose grace is over.
Result<void> prune_builds(Database& database);

Result<void> set_pool(Database& database, const Template& built, std::int64_t size);
/// All of the template's builds.
Result<void> make_private(Database& database, const Template& built);
/// With all its builds, and what they left in the cache.
Result<void> remove_template(Database& database, const Template& built);

}  // namespace unclone::catalog
