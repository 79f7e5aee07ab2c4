#include "service/create.h"

#include "sandbox/network.h"
#include "sandbox/templates.h"
#include "service/baking.h"
#include "service/origin.h"

namespace unclone::service {
namespace {

Result<SnapshotRecord> find_stored(Service& service, const CreateRequest& request,
                                   const SnapshotId& id) {
  if (request.cpus || request.memory)
    return fail(Fault::invalid, "a snapshot's size cannot be changed");
  SnapshotRecord snapshot = TRY(catalog::get_snapshot(service.database(), id));
  if (snapshot.occasion == catalog::Occasion::park) {
    return fail(Fault::refused,
                "snapshot {} has max_restores = 1, and its place is held by the parked sandbox {}",
                id, snapshot.source);
  }
  if (request.cold && snapshot.occasion == catalog::Occasion::bake)
    return fail(Fault::invalid, "only a create from a checkpoint can be cold");
  if ((request.cold || snapshot.manifest.cold) &&
      request.wishes.identity == catalog::IdentityMode::identical)
    return fail(Fault::invalid, "a sandbox that is booted cannot be an identical clone");
  if (!snapshot.stored)
    return fail(Fault::conflict, "snapshot {} is not stored; it is known only as an ancestor", id);
  // Otherwise a sandbox that may not be copied could leave one copy in each of its checkpoints.
  if (!snapshot.policy.copyable &&
      !TRY(catalog::get_snapshot(service.database(), snapshot.parent)).policy.copyable) {
    return fail(Fault::refused,
                "snapshot {} inherits copyable = false, so only {} can be rolled back to it", id,
                snapshot.source);
  }
  return snapshot;
}

Result<std::vector<SnapshotRecord>> bakes_for(Service& service, const CreateRequest& request,
                                              bool wait) {
  if (!wait &&
      TRY(sandbox::awaits_first_build(*service.host, request.tenant, request.template_name))) {
    return fail(Fault::not_baked, "template {} must be baked first", request.template_name);
  }
  catalog::Template built =
      TRY(sandbox::get_template(*service.host, request.tenant, request.template_name));
  vmm::Size& size = built.content.recipe.size;
  const vmm::Size own =
      std::exchange(size, {request.cpus.value_or(size.cpus), request.memory.value_or(size.memory)});
  TRY(image::check_size(size));
  if (size == own) service.pool.note_user(built, request.tenant);
  return find_or_bake(service, sandbox::Bakes(*service.host, std::move(built), request.tenant),
                      request.tenant, wait);
}

Result<std::vector<SnapshotRecord>> wait_for_bakes(Service& service, const CreateRequest& request) {
  FirstBakes::Outcome ready = bakes_for(service, request, false);
  if (ready || !request.wait_for_bake) return ready;
  // The memory that is missing may be that of the very bake which it can wait for.
  if (ready.error().fault != Fault::not_baked && ready.error().fault != Fault::no_memory)
    return ready;
  const CreateRequest order{.tenant = request.tenant,
                            .template_name = request.template_name,
                            .cpus = request.cpus,
                            .memory = request.memory};
  const std::string key = fmt::format("{} {} {} {}", order.tenant, order.template_name,
                                      order.cpus.value_or(0), order.memory.value_or(0));
  const auto bake = [&service, order] { return bakes_for(service, order, true); };
  if (auto baked = service.first_bakes.wait_for(key, bake, request.bake_deadline))
    return *std::move(baked);
  return fail(Fault::unavailable,
              "template {} is being baked for its first use, which goes on; try again",
              request.template_name);
}

Result<SnapshotRecord> choose_origin(Service& service, const CreateRequest& request) {
  if (request.snapshot) return find_stored(service, request, *request.snapshot);
  if (request.cold) return fail(Fault::invalid, "only a create from a checkpoint can be cold");
  const std::vector<SnapshotRecord> bakes = TRY(wait_for_bakes(service, request));
  const auto pooled = std::ranges::find_if(
      bakes, [&](const SnapshotRecord& bake) { return service.pool.count(bake.id()) > 0; });
  return pooled != bakes.end() ? *pooled : bakes.front();
}

/// A pooled clone is a fresh one. It has already restarted its processes and run its hooks, with
/// the template's network.
bool suits_pool(Service& service, const SnapshotRecord& origin, const Wishes& wishes) {
  if (wishes.egress && service.pool.has_run_hooks(origin.id())) return false;
  return wishes.identity == catalog::IdentityMode::fresh &&
         ((wishes.environment.empty() && wishes.secrets.empty() && !wishes.egress) ||
          !origin.manifest.blueprint.on_clone.restarts_anything());
}

/// A pooled clone is already a machine of its own, so the sandbox takes its ID. It is claimed
/// before it is recorded: a template has no limit on live descendants, and this saves a write
/// to the disk.
Result<std::optional<SandboxRecord>> create_from_pool(Service& service, SandboxRecord record,
                                                      const SnapshotRecord& origin,
                                                      const Wishes& wishes) {
  const Clock::time_point start = Clock::now();
  if (!check_quota(service, record.tenant, 1, record.details.size.memory,
                   record.details.disk_used) ||
      service.disk.read().is_short())
    return std::nullopt;
  const std::optional<Clone> clone = service.pool.take(record.snapshot);
  if (!clone) return std::nullopt;
  if (!origin.manifest.secrets.empty())
    TRY(inherit_secrets(service, record, *TRY(service.loaded.get(origin))));
  const Vault vault = TRY(Vault::open(service, record));
  clone->resident->guest().secrets = vault.current;
  TRY(sandbox::set_egress(clone->resident->guest(), record.details.egress));
  if (const Result<void> claimed = sandbox::claim(clone->resident->guest(), wishes.environment);
      !claimed) {
    service.events.publish(Event{"restore", record.tenant, clone->id, record.snapshot, true,
                                 "create, from the pool", Clock::now() - start}
                               .of(claimed));
    return std::nullopt;
  }
  record.id = clone->id;
  TRY(vault.seal_into(service, record));
  TRY(note_born(service, record, *clone));
  clone->resident->tenant = record.tenant;
  clone->resident->touch();
  service.roster.replace(record.id, clone->resident);
  const Result<void> reserved =
      tell_policy(service, record, record.snapshot, reserve(service, {&record, 1}));
  if (!reserved) service.roster.forget(record.id);
  TRY(reserved);
  service.events.publish({"restore", record.tenant, record.id, record.snapshot, true,
                          "create, from the pool", Clock::now() - start});
  return record;
}

Result<SandboxRecord> create_from(Service& service, const SnapshotRecord& origin,
                                  const CreateRequest& request) {
  const SandboxRecord like{.tenant = request.tenant,
                           .details = {.egress = sandbox::egress_or_default(*service.host, {})}};
  SandboxRecord planned = plan_sandbox(like, origin, request.wishes);
  make_own(service, planned);
  TRY(about("network", sandbox::check_egress(*service.host, planned.details.egress)));
  planned.idempotency_key = request.idempotency_key;
  planned.details.request_digest = request.request_digest;
  const auto check = [&](const sandbox::Snapshot& snapshot) -> Result<void> {
    const Result<void> allowed = check_secrets(snapshot, request.wishes);
    return allowed ? allowed : tell_policy(service, planned, origin.id(), allowed);
  };
  // Only its values can tell whether it holds no more than the sandbox is given.
  if (request.wishes.secrets.empty()) TRY(check({.manifest = origin.manifest}));
  TRY(plan_secrets(service, planned, request.wishes));
  if (suits_pool(service, origin, request.wishes)) {
    if (auto pooled = TRY(create_from_pool(service, planned, origin, request.wishes)))
      return *std::move(pooled);
  }

  TRY(tell_policy(service, planned, origin.id(), reserve(service, {&planned, 1})));
  const auto start = [&](SandboxRecord record) -> Result<Clone> {
    TRY(make_room(service, record, record.details.size.memory));
    const auto snapshot = TRY(load_origin(service, record, origin, request.cold));
    TRY(check(*snapshot));
    if (!snapshot->held_secrets.empty() || !snapshot->environment.empty()) {
      record = TRY(catalog::amend_sandbox(service.database(), record.id, [&](SandboxRecord& heir) {
        return inherit_secrets(service, heir, *snapshot);
      }));
    }
    return start_newborn(service, record, *snapshot, request.wishes, "create");
  };
  return TRY(bring_to_life(service, {&planned, 1}, start)).front();
}

Result<SandboxRecord> create_new(Service& service, const CreateRequest& request) {
  for (SnapshotId failed;;) {
    const Result<SnapshotRecord> origin = choose_origin(service, request);
    if (!origin) {
      const SnapshotId asked = request.snapshot.value_or(SnapshotId());
      return Failure(
          tell_policy(service, {.tenant = request.tenant}, asked, Failure(origin.error())).error());
    }
    Result<SandboxRecord> created = create_from(service, *origin, request);
    if (!created)
      created.error() = explain_failed_start(service, *origin, request.cold, created.error());
    // Other creates may have worn the bake out, or had it replaced, since it was chosen.
    if (created || request.snapshot || std::exchange(failed, origin->id()) == origin->id() ||
        (created.error().fault != Fault::refused && created.error().fault != Fault::not_found)) {
      return created;
    }
  }
}

}  // namespace

Result<SandboxRecord> create(Service& service, const CreateRequest& request) {
  if (!request.idempotency_key) return create_new(service, request);
  const Turns::Turn turn = TRY(service.turns.take(
      fmt::format("the idempotency key {}/{}", request.tenant, *request.idempotency_key)));
  const std::vector<SandboxRecord> earlier = TRY(catalog::list_sandboxes(
      service.database(), {.tenant = request.tenant, .idempotency_key = request.idempotency_key}));
  if (earlier.empty()) return create_new(service, request);
  if (earlier.front().details.request_digest == request.request_digest) return earlier.front();
  return fail(Fault::conflict, "this idempotency key made sandbox {} from a different request",
              earlier.front().id);
}

Result<void> prepare_create(Service& service, const CreateRequest& request) {
  TRY(choose_origin(service, request));
  return {};
}

}  // namespace unclone::service
