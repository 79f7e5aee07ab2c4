#include "service/steps/baker.h"

#include "templates/templates.h"

namespace unclone::service {
namespace {

SandboxRecord placeholder_for(const templates::Bakes& bakes, const std::string& tenant) {
  return {.tenant = tenant, .details = {.size = bakes.built().content.recipe.size}};
}

}  // namespace

Result<NamedLocks::Guard> Baker::lock_bakes(const templates::Bakes& bakes) const {
  return locks.take("the bakes of template " + bakes.key(), 30min);
}

Result<std::vector<SnapshotRecord>> Baker::find_or_bake(const templates::Bakes& bakes,
                                                        const std::string& tenant,
                                                        bool wait) const {
  std::vector<SnapshotRecord> usable = TRY(bakes.usable());
  if (!usable.empty()) {
    if (bakes.is_short(usable)) due.add(bakes);
    return usable;
  }
  const SandboxRecord placeholder = placeholder_for(bakes, tenant);
  TRY(quotas.check(tenant, 1, placeholder.details.size.memory));
  if (!wait) {
    TRY(admission.make_room(placeholder, placeholder.details.size.memory));
    return fail(Fault::not_baked, "template {} must be baked first", bakes.built().name());
  }
  // One that waits for another's bake needs no memory of its own.
  const NamedLocks::Guard guard = TRY(lock_bakes(bakes));
  usable = TRY(bakes.usable());
  if (!usable.empty()) return usable;
  const std::shared_ptr<Charge> charge = TRY(admission.admit(placeholder));
  const Result<SnapshotRecord> baked = bakes.get();
  events.publish(
      Event{"capture", tenant, {}, baked ? baked->id() : SnapshotId(), true, "template"}.of(baked));
  return std::vector{TRY(baked)};
}

Result<void> Baker::replenish(const templates::Bakes& bakes) const {
  const catalog::Template& built = bakes.built();
  // Bakes that wear out faster than they are made must not keep the host baking for nobody.
  for (std::uint32_t made = 0; made < built.content.recipe.layouts.bakes; ++made) {
    const NamedLocks::Guard guard = TRY(lock_bakes(bakes));
    const auto current = TRY(catalog::find_template(database, built.tenant, built.reference()));
    if (!current || current->build != built.build || !bakes.is_short(TRY(bakes.usable()))) break;
    const std::shared_ptr<Charge> charge =
        TRY(admission.admit(placeholder_for(bakes, bakes.owner())));
    const Result<void> baked = bakes.replenish();
    events.publish(Event{"capture", bakes.owner(), {}, {}, true, "template"}.of(baked));
    TRY(baked);
  }
  return {};
}

Result<void> Baker::heal(const catalog::Template& built) const {
  catalog::Template sound = built;
  if (!TRY(templates::discard_damaged_layers(repository, built))) {
    const std::shared_ptr<Charge> charge = TRY(
        admission.admit({.tenant = built.tenant, .details = {.size = built.content.recipe.size}}));
    sound = TRY(templates::rebuild_template(repository, vms, built));
  }
  TRY(find_or_bake(templates::Bakes(repository, vms, sound, built.tenant), built.tenant, true));
  return catalog::set_template_problem(database, sound.build, "");
}

}  // namespace unclone::service
