#include "catalog/merge.h"

#include "catalog/credentials.h"
#include "catalog/descendant_slots.h"

namespace unclone::catalog {
namespace {

/// For a table of text and numbers.
Result<void> copy_table(Database& from, Database& into, std::string_view table,
                        std::string_view columns) {
  std::string parameters;
  for (std::size_t at = 1; at <= split(columns, ',').size(); ++at)
    parameters += fmt::format("{}${}", at == 1 ? "" : ", ", at);
  const std::string insert =
      fmt::format("INSERT INTO {} ({}) VALUES ({})", table, columns, parameters);
  for (const Row& row : TRY(from.run(fmt::format("SELECT {} FROM {}", columns, table), {})))
    TRY(into.change(insert, row.values()));
  return {};
}

Result<void> merge_templates(Database& from, Database& into,
                             const std::function<Result<void>(Template&)>& adapt) {
  for (const Template& first : TRY(all_templates(from))) {
    if (TRY(has_template(into, first.tenant, first.name()))) continue;
    std::vector<Template> builds = TRY(builds_of(from, first));
    for (Template& built : builds) TRY(adapt(built));
    TRY(copy_template(into, builds));
  }
  return {};
}

}  // namespace

Result<void> check_mergeable(Database& from, Database& into) {
  const auto taken = [](std::string_view kind, const std::string& tenant, const std::string& name) {
    return fail(Fault::conflict,
                "the fleet's tenant {} already has a {} '{}'; remove one of the two", tenant, kind,
                printable(name));
  };
  for (const Template& built : TRY(all_templates(from))) {
    if (!built.is_shipped() && TRY(has_template(into, built.tenant, built.name())))
      return taken("template", built.tenant, built.name());
  }
  for (const CredentialRecord& credential : TRY(list_credentials(from, {}))) {
    if (TRY(if_found(find_credential(into, credential.tenant, credential.name))))
      return taken("credential", credential.tenant, credential.name);
  }
  for (const SandboxRecord& sandbox : TRY(list_sandboxes(from, {}))) {
    if (sandbox.name && !check_name_is_free(into, sandbox.tenant, *sandbox.name))
      return taken("sandbox", sandbox.tenant, *sandbox.name);
  }
  for (Row& row : TRY(from.run("SELECT tenant, name FROM snapshot_names", {}))) {
    if (!TRY(into.run("SELECT 1 FROM snapshot_names WHERE tenant = $1 AND name = $2", row.values()))
             .empty()) {
      const std::string tenant = row.text();
      return taken("snapshot", tenant, row.text());
    }
  }
  return {};
}

Result<void> merge(Database& from, Database& into,
                   const std::function<Result<void>(SandboxRecord&)>& adapt,
                   const std::function<Result<void>(Template&)>& adapt_template) {
  return into.transact([&]() -> Result<void> {
    TRY(merge_templates(from, into, adapt_template));
    for (const SnapshotRecord& snapshot : TRY(all_snapshots(from))) {
      TRY(add_snapshot(into, snapshot));
      if (!snapshot.problem.empty()) TRY(set_problem(into, snapshot.id(), snapshot.problem));
    }
    for (SandboxRecord& sandbox : TRY(list_sandboxes(from, {}))) {
      TRY(adapt(sandbox));
      TRY(add_sandbox(into, sandbox));
      for (const auto& [credential, uses] : TRY(get_uses(from, sandbox.id)))
        TRY(add_uses(into, sandbox.id, credential, uses));
    }
    TRY(copy_table(from, into, "places", "sandbox, snapshot"));
    TRY(copy_table(from, into, "snapshot_names", "tenant, name, snapshot"));
    return copy_table(from, into, "api_keys", "id, tenant, created, digest");
  });
}

}  // namespace unclone::catalog
