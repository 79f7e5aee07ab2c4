#include "service/create.h"

#include "sandbox/templates.h"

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

Result<SnapshotRecord> find_or_bake(Service& service, const CreateRequest& request) {
  const Failure not_baked =
      fail(Fault::not_baked, "template {} must be baked first", request.template_name);
  if (!request.wait_for_bake && request.template_name == image::kBaseTemplate &&
      !TRY(sandbox::base_is_built(*service.host))) {
    return not_baked;
  }
  catalog::Template built =
      TRY(sandbox::get_template(*service.host, request.tenant, request.template_name));
  vmm::Size& size = built.content.recipe.size;
  size = {request.cpus.value_or(size.cpus), request.memory.value_or(size.memory)};
  TRY(image::check_size(size));
  if (auto baked = TRY(sandbox::find_bake(*service.host, built))) return *std::move(baked);

  const SandboxRecord baker{.tenant = request.tenant, .details = {.size = size}};
  TRY(check_quota(service, request.tenant, 1, size.memory));
  if (!request.wait_for_bake) {
    TRY(make_room(service, baker, size.memory));
    return not_baked;
  }
  // One that waits for another's bake needs no memory of its own.
  const Turns::Turn turn = TRY(service.turns.take("the bakes of template " + built.name(), 30min));
  if (auto baked = TRY(sandbox::find_bake(*service.host, built))) return *std::move(baked);
  const std::shared_ptr<Charge> charge = TRY(admit(service, baker));
  const Result<SnapshotRecord> baked = sandbox::get_bake(*service.host, built);
  service.events.publish(
      Event{"capture", request.tenant, {}, baked ? baked->id() : SnapshotId(), true, "template"}.of(
          baked));
  return baked;
}

/// A pooled clone is already a machine of its own, so the sandbox takes its ID. It is claimed
/// before it is recorded: a template allows any number of descendants, and this saves a write to
/// the disk.
Result<std::optional<SandboxRecord>> create_from_pool(Service& service, SandboxRecord record,
                                                      const Wishes& wishes) {
  if (wishes.identity != catalog::IdentityMode::fresh) return std::nullopt;
  const Clock::time_point start = Clock::now();
  if (!check_quota(service, record.tenant, 1, record.details.size.memory)) return std::nullopt;
  const std::optional<Clone> clone = service.pool.take(record.snapshot);
  if (!clone || !sandbox::claim(clone->resident->guest(), wishes.environment)) return std::nullopt;
  record.id = clone->id;
  note_born(record, *clone);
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

Result<SandboxRecord> create_new(Service& service, const CreateRequest& request) {
  const Result<SnapshotRecord> found = request.snapshot
                                           ? find_stored(service, request, *request.snapshot)
                                           : find_or_bake(service, request);
  if (!found) {
    const SnapshotId asked = request.snapshot.value_or(SnapshotId());
    return Failure(
        tell_policy(service, {.tenant = request.tenant}, asked, Failure(found.error())).error());
  }
  const SnapshotRecord& origin = *found;
  SandboxRecord planned = plan_sandbox({.tenant = request.tenant}, origin, request.wishes);
  planned.idempotency_key = request.idempotency_key;
  planned.details.request_digest = request.request_digest;
  if (auto pooled = TRY(create_from_pool(service, planned, request.wishes)))
    return *std::move(pooled);

  TRY(tell_policy(service, planned, origin.id(), reserve(service, {&planned, 1})));
  const auto start = [&](const SandboxRecord& record) -> Result<Clone> {
    TRY(make_room(service, record, record.details.size.memory));
    const auto snapshot = TRY(service.loaded.get(origin));
    return start_newborn(service, record, *snapshot, request.wishes, "create");
  };
  return TRY(bring_to_life(service, {&planned, 1}, start)).front();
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

}  // namespace unclone::service
