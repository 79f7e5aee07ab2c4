#include "catalog/templates.h"

#include "wire/codec.h"

namespace unclone::catalog {
namespace {

constexpr const char* kSelectTemplates = "SELECT tenant, build, created, content FROM templates ";

Result<Template> read_template(Row& row) {
  Template built{row.text(), row.text(), row.number(), {}};
  built.content = TRY(wire::decode<TemplateContent>(row.text()));
  return built;
}

}  // namespace

Result<void> put_template(Database& database, const Template& built) {
  return database.change(
      "INSERT INTO templates VALUES ($1, $2, $3, $4, $5) ON CONFLICT (tenant, name) "
      "DO UPDATE SET build = $3, created = $4, content = $5",
      {built.tenant, built.name(), built.build, built.created, Blob{wire::encode(built.content)}});
}

Result<std::optional<Template>> find_template(Database& database, const std::string& tenant,
                                              const std::string& name) {
  std::vector<Template> found = TRY(database.select(
      read_template, std::string(kSelectTemplates) + "WHERE tenant = $1 AND name = $2",
      {tenant, name}));
  if (found.empty()) return std::nullopt;
  return std::move(found.front());
}

Result<std::vector<Template>> all_templates(Database& database) {
  return database.select(read_template, std::string(kSelectTemplates) + "ORDER BY name, tenant");
}

Result<void> remove_template(Database& database, const Template& built) {
  return database.change("DELETE FROM templates WHERE tenant = $1 AND name = $2",
                         {built.tenant, built.name()});
}

}  // namespace unclone::catalog
