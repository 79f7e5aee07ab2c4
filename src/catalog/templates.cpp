#include "catalog/templates.h"

#include "wire/codec.h"

namespace unclone::catalog {
namespace {

constexpr const char* kSelectTemplates =
    "SELECT tenant, build, created, content, pool, problem, generation FROM templates ";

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
  recall_maker(built);
  return built;
}

}  // namespace

Result<void> put_template(Database& database, const Template& built) {
  return database.change(
      "INSERT INTO templates (tenant, name, build, created, content, is_public, pool) "
      "VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (tenant, name) "
      "DO UPDATE SET build = $3, created = $4, content = $5, is_public = $6, pool = $7, "
      "problem = '', generation = templates.generation + 1",
      {built.tenant, built.name(), built.build, built.created, Blob{wire::encode(built.content)},
       truth(built.content.recipe.is_public), built.pool});
}

Result<std::optional<Template>> find_template(Database& database, const std::string& tenant,
                                              const std::string& name) {
  return database.select_one(
      read_template,
      std::string(kSelectTemplates) +
          "WHERE name = $2 AND (tenant = $1 OR is_public = 1) ORDER BY tenant <> $1, created",
      {tenant, name});
}

Result<std::vector<Template>> all_templates(Database& database) {
  return database.select(read_template, std::string(kSelectTemplates) + "ORDER BY name, tenant");
}

Result<std::vector<Template>> pooled_templates(Database& database) {
  return database.select(read_template, std::string(kSelectTemplates) + "WHERE pool > 0");
}

Result<std::vector<Template>> unhealthy_templates(Database& database) {
  return database.select(read_template, std::string(kSelectTemplates) + "WHERE problem <> ''");
}

Result<void> set_template_problem(Database& database, const std::string& build,
                                  const std::string& problem, bool is_past_rebuilding) {
  return database.transact([&]() -> Result<void> {
    std::optional<Template> built = TRY(database.select_one(
        read_template, std::string(kSelectTemplates) + "WHERE build = $1", {build}));
    if (!built) return {};
    built->content.is_past_rebuilding = is_past_rebuilding;
    return database.change("UPDATE templates SET problem = $2, content = $3 WHERE build = $1",
                           {build, problem, Blob{wire::encode(built->content)}});
  });
}

Result<void> set_pool(Database& database, const Template& built, std::int64_t size) {
  return database.change("UPDATE templates SET pool = $3 WHERE tenant = $1 AND name = $2",
                         {built.tenant, built.name(), size});
}

Result<void> remove_template(Database& database, const Template& built) {
  return database.transact([&]() -> Result<void> {
    const std::vector<Value> which = {built.tenant, built.name()};
    TRY(database.change("DELETE FROM cached_layers WHERE tenant = $1 AND template = $2", which));
    return database.change("DELETE FROM templates WHERE tenant = $1 AND name = $2", which);
  });
}

}  // namespace unclone::catalog
