#include "catalog/templates.h"

#include <algorithm>

#include "base/digest.h"
#include "base/text/text.h"
#include "wire/codec.h"

namespace unclone::catalog {
namespace {

constexpr const char* kOfTemplate = "b.tenant = $1 AND b.name = $2";
constexpr const char* kIsUsable = "b.name = $2 AND (b.tenant = $1 OR b.is_public = 1)";
constexpr const char* kIsUntagged =
    "NOT EXISTS (SELECT 1 FROM tags t WHERE t.tenant = builds.tenant AND t.name = builds.name AND "
    "t.id = builds.id)";
/// Of one template, in their grace.
constexpr int kMostUntagged = 8;

/// In catalog 5 only a build's name tells these. A user's is 8 random bytes, and the program's is
/// its edition and then a digest.
void recall_maker(Template& built) {
  constexpr std::size_t kDigestSize = 64;
  TemplateContent& content = built.content;
  if (content.maker == Maker::unrecorded)
    content.maker = built.build.size() > kDigestSize ? Maker::program : Maker::user;
  if (built.is_shipped() && content.edition.empty())
    content.edition = built.build.substr(0, built.build.size() - kDigestSize);
}

Result<Template> read_template(Row& row) {
  Template built{row.text(), row.text(), row.number(), {}};
  built.content = TRY(wire::decode<TemplateContent>(row.text()));
  built.pool = row.number();
  built.problem = row.text();
  built.builds = row.number();
  built.given_id = row.text();
  if (Tag tag{row.text(), row.number()}; !tag.name.empty()) built.tags.push_back(std::move(tag));
  recall_maker(built);
  return built;
}

/// In `condition`, the build is b and its template is n.
Result<std::vector<Template>> select_builds(Database& database, std::string_view condition,
                                            const std::vector<Value>& parameters = {}) {
  const std::string sql = fmt::format(
      "SELECT b.tenant, b.build, b.created, b.content, n.pool, b.problem, b.generation, b.id, "
      "t.tag, t.created FROM builds b JOIN templates n ON n.tenant = b.tenant AND n.name = b.name "
      "LEFT JOIN tags t ON t.tenant = b.tenant AND t.name = b.name AND t.id = b.id "
      "WHERE {} ORDER BY b.name, b.tenant, b.generation DESC, t.tag",
      condition);
  std::vector<Template> builds;
  for (Template& row : TRY(database.select(read_template, sql, parameters))) {
    if (!builds.empty() && builds.back().reference() == row.reference()) {
      builds.back().tags.push_back(row.tags.at(0));
    } else {
      builds.push_back(std::move(row));
    }
  }
  for (Template& built : builds) {
    if (!built.has_tag(kDefaultTag)) built.pool = 0;
  }
  return builds;
}

std::string has_tag_at(std::string_view parameter) {
  return fmt::format(
      "b.id IN (SELECT id FROM tags WHERE tenant = b.tenant AND name = b.name AND tag = {})",
      parameter);
}

/// Keeps the builds of the one template that the tenant means. Its own hides a public one, and a
/// template that comes with the program is hidden only by a build that takes its place.
Result<std::vector<Template>> keep_meant(Database& database, const std::string& tenant,
                                         const TemplateReference& wanted,
                                         std::vector<Template> builds) {
  if (builds.empty()) return builds;
  const Template& oldest = *std::ranges::min_element(builds, {}, &Template::created);
  std::string owner = wanted.tenant;
  if (owner.empty()) {
    const bool is_own = std::ranges::count(builds, tenant, &Template::tenant) != 0 ||
                        (!oldest.is_shipped() && TRY(has_template(database, tenant, wanted.name)));
    owner = is_own ? tenant : oldest.tenant;
  }
  std::erase_if(builds, [&](const Template& built) { return built.tenant != owner; });
  return builds;
}

Result<void> point_tag(Database& database, const Template& built, const Tag& tag) {
  return database.change(
      "INSERT INTO tags (tenant, name, tag, id, created) VALUES ($1, $2, $3, $4, $5) "
      "ON CONFLICT (tenant, name, tag) DO UPDATE SET id = $4, created = $5",
      {built.tenant, built.name(), tag.name, built.given_id, tag.assigned});
}

Result<void> write_build(Database& database, const Template& built, std::int64_t generation) {
  return database.change(
      "INSERT INTO builds (tenant, name, id, build, created, content, is_public, problem, "
      "generation) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT (tenant, name, id) DO "
      "UPDATE SET build = $4, created = $5, content = $6, is_public = $7, problem = $8, "
      "generation = $9",
      {built.tenant, built.name(), built.given_id, built.build, built.created,
       Blob{wire::encode(built.content)}, truth(built.content.recipe.is_public), built.problem,
       generation});
}

/// Adds the template if it is new. Returns the number of its next build.
Result<std::int64_t> count_build(Database& database, const Template& built) {
  const std::vector<Value> which = {built.tenant, built.name()};
  TRY(database.change(
      "INSERT INTO templates (tenant, name, pool) VALUES ($1, $2, 0) ON CONFLICT (tenant, name) "
      "DO UPDATE SET generation = templates.generation + 1",
      which));
  return TRY(database.run("SELECT generation FROM templates WHERE tenant = $1 AND name = $2",
                          which))
      .at(0)
      .number();
}

/// After a change of a template's tags.
Result<void> settle_tags(Database& database, const Template& built) {
  const std::vector<Value> which = {built.tenant, built.name()};
  const std::int64_t tags =
      TRY(database.run("SELECT COUNT(*) FROM tags WHERE tenant = $1 AND name = $2", which))
          .at(0)
          .number();
  if (tags > kMostTags)
    return fail(Fault::invalid, "a template can have {} tags; remove some", kMostTags);
  if (tags == 0) return remove_template(database, built);
  return database.change(
      fmt::format("DELETE FROM builds WHERE tenant = $1 AND name = $2 AND {0} AND id NOT IN "
                  "(SELECT id FROM builds WHERE tenant = $1 AND name = $2 AND {0} AND "
                  "kept_until > $3 ORDER BY generation DESC LIMIT {1})",
                  kIsUntagged, kMostUntagged),
      {built.tenant, built.name(), wall_clock_ms()});
}

/// For the build that has the tag now, should that be its last.
Result<void> end_grace_at(Database& database, const Template& built, const std::string& tag,
                          std::int64_t time) {
  return database.change(
      "UPDATE builds SET kept_until = $4 WHERE tenant = $1 AND name = $2 AND id IN "
      "(SELECT id FROM tags WHERE tenant = $1 AND name = $2 AND tag = $3)",
      {built.tenant, built.name(), tag, time});
}

Result<void> move_tags(Database& database, const Template& built, std::span<const Tag> tags,
                       Milliseconds grace) {
  const std::int64_t kept_until = grace.count() == 0 ? 0 : wall_clock_ms() + grace.count();
  for (const Tag& tag : tags) {
    TRY(end_grace_at(database, built, tag.name, kept_until));
    TRY(point_tag(database, built, tag));
  }
  return settle_tags(database, built);
}

/// The build as it is recorded now.
Result<Template> reread(Database& database, const Template& built) {
  const auto now = TRY(find_template(database, built.tenant, built.reference()));
  if (now && now->build == built.build) return *now;
  return fail(Fault::not_found, "it was replaced or removed meanwhile");
}

}  // namespace

std::string Template::id() const {
  if (!given_id.empty()) return given_id;
  const std::string digits = Digest().add(build).finish();
  return fmt::format("{}-{}-8{}-8{}-{}", digits.substr(0, 8), digits.substr(8, 4),
                     digits.substr(12, 3), digits.substr(15, 3), digits.substr(18, 12));
}

std::vector<std::string> Template::tag_names() const {
  std::vector<std::string> names;
  std::ranges::transform(tags, std::back_inserter(names), &Tag::name);
  return names;
}

bool Template::has_tag(std::string_view tag) const {
  return std::ranges::count(tags, tag, &Tag::name) != 0;
}

Result<void> put_template(Database& database, const Template& built, Milliseconds grace) {
  Template tagged = built;
  if (tagged.tags.empty()) tagged.tags = {{kDefaultTag, built.created}};
  return database.transact([&]() -> Result<void> {
    TRY(write_build(database, tagged, TRY(count_build(database, tagged))));
    if (tagged.has_tag(kDefaultTag)) TRY(set_pool(database, tagged, tagged.pool));
    return move_tags(database, tagged, tagged.tags, grace);
  });
}

Result<void> replace_build(Database& database, const Template& old, const Template& rebuilt) {
  return database.transact([&]() -> Result<void> {
    const Template current = TRY(reread(database, old));
    Template next = rebuilt;
    next.given_id = current.id();
    next.content.recipe.is_public = current.content.recipe.is_public;
    TRY(write_build(database, next, TRY(count_build(database, next))));
    return move_tags(database, next, current.tags, {});
  });
}

Result<void> copy_template(Database& database, std::span<const Template> builds) {
  const Template& newest = builds.front();
  TRY(database.change(
      "INSERT INTO templates (tenant, name, pool, generation) VALUES ($1, $2, $3, $4)",
      {newest.tenant, newest.name(), std::ranges::max(builds, {}, &Template::pool).pool,
       newest.builds}));
  for (const Template& built : builds) {
    TRY(write_build(database, built, built.builds));
    for (const Tag& tag : built.tags) TRY(point_tag(database, built, tag));
  }
  return {};
}

Result<std::optional<Template>> find_template(Database& database, const std::string& tenant,
                                              const std::string& reference) {
  const auto wanted = TemplateReference::split(reference);
  const bool by_id = is_build_id(wanted.tag);
  std::vector<Template> builds = TRY(select_builds(
      database, fmt::format("{} AND {}", kIsUsable, by_id ? "b.id IN ($3, '')" : has_tag_at("$3")),
      {tenant, wanted.name, wanted.tag}));
  if (by_id) std::erase_if(builds, [&](const Template& built) { return built.id() != wanted.tag; });
  builds = TRY(keep_meant(database, tenant, wanted, std::move(builds)));
  if (builds.empty()) return std::nullopt;
  return std::move(builds.front());
}

Result<Template> get_build(Database& database, const std::string& tenant,
                           const std::string& reference) {
  if (auto built = TRY(find_template(database, tenant, reference))) return *std::move(built);
  const auto wanted = TemplateReference::split(reference);
  // These are E2B's words, which its users' programs look for.
  if (!TRY(find_builds(database, tenant, reference)).empty()) {
    return fail(Fault::not_found, "tag '{}' does not exist for template '{}'",
                printable(wanted.tag.substr(0, 128)), wanted.name);
  }
  return fail(Fault::not_found,
              "there is no template '{}'; 'unclone template ls' shows those there are{}",
              printable(reference.substr(0, 160)),
              reference == wanted.name ? "" : ", and an image's name starts with docker://");
}

Result<std::vector<Template>> find_builds(Database& database, const std::string& tenant,
                                          const std::string& reference) {
  const auto wanted = TemplateReference::split(reference);
  return keep_meant(database, tenant, wanted,
                    TRY(select_builds(database, kIsUsable, {tenant, wanted.name})));
}

Result<bool> has_template(Database& database, const std::string& tenant, const std::string& name) {
  return !TRY(database.run("SELECT 1 FROM templates WHERE tenant = $1 AND name = $2",
                           {tenant, name}))
              .empty();
}

Result<std::vector<Template>> builds_of(Database& database, const Template& built) {
  return select_builds(database, kOfTemplate, {built.tenant, built.name()});
}

Result<std::vector<Template>> all_builds(Database& database) {
  return select_builds(database, "1 = 1");
}

std::vector<Template> main_builds(std::vector<Template> builds) {
  std::vector<Template> chosen;
  for (Template& built : builds) {
    if (chosen.empty() || chosen.back().tenant != built.tenant ||
        chosen.back().name() != built.name()) {
      chosen.push_back(std::move(built));
    } else if (built.has_tag(kDefaultTag)) {
      chosen.back() = std::move(built);
    }
  }
  return chosen;
}

Result<std::vector<Template>> all_templates(Database& database) {
  return main_builds(TRY(all_builds(database)));
}

Result<std::vector<Template>> pooled_templates(Database& database) {
  return select_builds(database, "n.pool > 0 AND " + has_tag_at("$1"), {std::string(kDefaultTag)});
}

Result<std::vector<Template>> unhealthy_templates(Database& database) {
  return select_builds(database, "b.problem <> ''");
}

Result<void> set_template_problem(Database& database, const std::string& build,
                                  const std::string& problem, bool is_past_rebuilding) {
  return database.transact([&]() -> Result<void> {
    for (Template& built : TRY(select_builds(database, "b.build = $1", {build}))) {
      built.problem = problem;
      built.content.is_past_rebuilding = is_past_rebuilding;
      TRY(write_build(database, built, built.builds));
    }
    return {};
  });
}

Result<void> assign_tags(Database& database, const Template& built,
                         std::span<const std::string> tags) {
  std::vector<Tag> assigned;
  for (const std::string& tag : tags) assigned.push_back({tag, wall_clock_ms()});
  return database.transact([&]() -> Result<void> {
    return move_tags(database, TRY(reread(database, built)), assigned, {});
  });
}

Result<void> remove_tags(Database& database, const Template& built,
                         std::span<const std::string> tags) {
  return database.transact([&]() -> Result<void> {
    for (const std::string& tag : tags) {
      TRY(end_grace_at(database, built, tag, 0));
      TRY(database.change("DELETE FROM tags WHERE tenant = $1 AND name = $2 AND tag = $3",
                          {built.tenant, built.name(), tag}));
    }
    return settle_tags(database, built);
  });
}

Result<void> prune_builds(Database& database) {
  return database.change(
      fmt::format("DELETE FROM builds WHERE kept_until <= $1 AND {}", kIsUntagged),
      {wall_clock_ms()});
}

Result<void> set_pool(Database& database, const Template& built, std::int64_t size) {
  return database.change("UPDATE templates SET pool = $3 WHERE tenant = $1 AND name = $2",
                         {built.tenant, built.name(), size});
}

Result<void> make_private(Database& database, const Template& built) {
  return database.transact([&]() -> Result<void> {
    for (Template& each : TRY(builds_of(database, built))) {
      each.content.recipe.is_public = false;
      TRY(write_build(database, each, each.builds));
    }
    return {};
  });
}

Result<void> remove_template(Database& database, const Template& built) {
  return database.transact([&]() -> Result<void> {
    const std::vector<Value> which = {built.tenant, built.name()};
    TRY(database.change("DELETE FROM cached_layers WHERE tenant = $1 AND template = $2", which));
    return database.change("DELETE FROM templates WHERE tenant = $1 AND name = $2", which);
  });
}

}  // namespace unclone::catalog
