#include "service/refill.h"

#include "sandbox/bakes.h"
#include "sandbox/command.h"
#include "service/birth.h"
#include "service/pressure.h"
#include "service/upkeep.h"

namespace unclone::service {
namespace {

using Shares = std::map<SnapshotId, std::size_t>;

/// How many clones of each of the bakes that serve these tenants the template's pool should hold.
Result<Shares> shares_of(Service& service, const catalog::Template& built,
                         std::span<const std::string> tenants) {
  Shares all;
  for (const std::string& tenant : tenants) {
    const auto least_used_first = TRY(sandbox::Bakes(*service.host, built, tenant).usable());
    Shares own;
    for (std::int64_t place = 0; place < built.pool && !least_used_first.empty(); ++place) {
      ++own[least_used_first[place % least_used_first.size()].id()];
    }
    all.merge(own);
  }
  return all;
}

/// Of the bakes that are short of their share, the one with the fewest clones.
std::optional<SnapshotId> neediest_of(Service& service, const Shares& shares) {
  std::map<std::size_t, SnapshotId> by_count;
  for (const auto& [bake, share] : shares) {
    if (const std::size_t count = service.pool.count(bake); count < share) by_count[count] = bake;
  }
  if (by_count.empty()) return std::nullopt;
  return by_count.begin()->second;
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

Result<std::vector<catalog::Template>> trim_pool(Service& service) {
  Shares wanted;
  std::vector<catalog::Template> short_ones;
  for (catalog::Template& built : TRY(catalog::pooled_templates(service.database()))) {
    const Shares shares = TRY(shares_of(service, built, service.pool.users_of(built)));
    wanted.insert(shares.begin(), shares.end());
    if (built.problem.empty() && (neediest_of(service, shares) ||
                                  TRY(shares_of(service, built, {&built.tenant, 1})).empty())) {
      short_ones.push_back(std::move(built));
    }
  }
  service.pool.trim(wanted);
  return service.pool.giving_way() ? std::vector<catalog::Template>() : short_ones;
}

Result<void> refill(Service& service, const catalog::Template& built) {
  Result<std::shared_ptr<Charge>> charge =
      service.admission.admit(built.content.recipe.size.memory);
  if (!charge || under_pressure(service)) return {};
  const std::optional<SnapshotId> neediest =
      neediest_of(service, TRY(shares_of(service, built, service.pool.users_of(built))));
  // Another tenant's bake is made by its first create.
  if (!neediest) {
    TRY(sandbox::Bakes(*service.host, built, built.tenant).get());
    return {};
  }
  const SnapshotRecord baked = TRY(catalog::get_snapshot(service.database(), *neediest));
  const SandboxRecord planned = plan_sandbox({.tenant = baked.tenant}, baked, {});
  const auto start = [&](const std::shared_ptr<const sandbox::Snapshot>& snapshot) {
    return start_clone(service, planned, *snapshot, *std::move(charge),
                       {.novelty = sandbox::Novelty::fresh(planned.id), .unclaimed = true}, "pool");
  };
  Clone clone = TRY(service.loaded.get(baked).and_then(start).map_error(
      [&](const Error& error) { return note_damage(service, baked, error); }));
  TRY(clone.started);
  TRY(rehearse(clone.resident->guest()));
  service.pool.add(baked.id(), std::move(clone));
  return {};
}

std::size_t pool_count(Service& service, const catalog::Template& built,
                       const std::string& tenant) {
  if (built.pool == 0) return 0;
  std::size_t count = 0;
  for (const auto& [bake, share] : shares_of(service, built, {&tenant, 1}).value_or(Shares()))
    count += service.pool.count(bake);
  return count;
}

}  // namespace unclone::service
