#include "service/refill.h"

#include "sandbox/command.h"
#include "sandbox/templates.h"
#include "service/birth.h"
#include "service/pressure.h"

namespace unclone::service {
namespace {

std::optional<SnapshotId> current_bake(Service& service, const catalog::Template& built) {
  const std::optional<SnapshotRecord> baked =
      sandbox::find_bake(*service.host, built).value_or(std::nullopt);
  return baked ? std::optional(baked->id()) : std::nullopt;
}

/// A restored guest runs any code slowly the first time: its pages must be mapped, and an emulator
/// must translate it. So the claim's code and a command's are run now, with the workload frozen.
Result<void> rehearse(const sandbox::Guest& guest) {
  TRY(sandbox::settle_clock(guest));
  const wire::StartProcess command{.arguments = {"/bin/sh", "-c", "echo"}, .beside_workload = true};
  TRY(sandbox::run_command(guest, command, sandbox::kClaimTimeout, sandbox::Transcript().sink()));
  return {};
}

}  // namespace

std::vector<catalog::Template> trim_pool(Service& service) {
  Result<std::vector<catalog::Template>> pooled = catalog::pooled_templates(service.database());
  if (!pooled) return {};
  std::map<SnapshotId, std::size_t> wanted;
  std::vector<catalog::Template> short_ones;
  for (catalog::Template& built : *pooled) {
    const std::optional<SnapshotId> bake = current_bake(service, built);
    if (bake) wanted[*bake] = built.pool;
    if (!bake || std::cmp_less(service.pool.count(*bake), built.pool))
      short_ones.push_back(std::move(built));
  }
  service.pool.trim(wanted);
  return service.pool.giving_way() ? std::vector<catalog::Template>() : short_ones;
}

Result<void> refill(Service& service, const catalog::Template& built) {
  Result<std::shared_ptr<Charge>> charge =
      service.admission.admit(built.content.recipe.size.memory);
  if (!charge || under_pressure(service)) return {};
  const SnapshotRecord baked = TRY(sandbox::get_bake(*service.host, built));
  const auto snapshot = TRY(service.loaded.get(baked));
  const SandboxRecord planned = plan_sandbox({.tenant = built.tenant}, baked, {});
  Clone clone = TRY(start_clone(service, planned, *snapshot, *std::move(charge),
                                {.new_identity = planned.id, .unclaimed = true}, "pool"));
  TRY(rehearse(clone.resident->guest()));
  service.pool.add(baked.id(), std::move(clone));
  return {};
}

std::size_t pool_count(Service& service, const catalog::Template& built) {
  const std::optional<SnapshotId> bake =
      built.pool > 0 ? current_bake(service, built) : std::nullopt;
  return bake ? service.pool.count(*bake) : 0;
}

}  // namespace unclone::service
