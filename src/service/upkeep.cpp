#include "service/upkeep.h"

#include "base/file.h"
#include "sandbox/layers.h"
#include "sandbox/sweep.h"
#include "sandbox/templates.h"
#include "service/baking.h"
#include "service/steps.h"

namespace unclone::service {
namespace {

/// Its time is that of the last scrub.
Path scrub_mark(const Service& service) {
  return service.config.host.home / "scrubbed";
}

Result<void> check_stored(sandbox::Host& host, const SnapshotRecord& snapshot,
                          sandbox::Sound& sound) {
  const sandbox::Lock no_sweeps = TRY(sandbox::hold_off_sweeps(host));
  TRY(host.shelf.verify(snapshot, sound));
  for (const std::string& layer : snapshot.manifest.blueprint.layers) {
    if (!sound.names.contains(layer)) TRY(sandbox::check_layer(host, layer));
    sound.names.insert(layer);
  }
  return {};
}

Result<bool> is_still_stored(Service& service, const SnapshotId& id) {
  Result<SnapshotRecord> now = catalog::get_snapshot(service.database(), id);
  if (!now && now.error().fault == Fault::not_found) return false;
  return TRY(std::move(now)).stored;
}

/// Records why the snapshot failed its check, and returns that.
Result<std::string> note_problem(Service& service, const SnapshotRecord& snapshot,
                                 const Error& error) {
  if (error.fault == Fault::damaged) return note_damage(service, snapshot, error).message;
  // A store that is out of reach says nothing of a snapshot. One bad sector must not hide the rest.
  if (error.fault != Fault::internal) return Failure(error);
  service.events.publish({"damage", snapshot.tenant, {}, snapshot.id(), false, error.message});
  best_effort(catalog::set_problem(service.database(), snapshot.id(), error.message));
  return error.message;
}

}  // namespace

Error note_damage(Service& service, const SnapshotRecord& snapshot, Error error) {
  catalog::Database& database = service.database();
  // One that was removed meanwhile is not damaged.
  const Result<SnapshotRecord> now = catalog::get_snapshot(database, snapshot.id());
  if (error.fault != Fault::damaged || !now || !now->stored) return error;
  const std::string problem = error.message.substr(0, error.message.find('\n'));
  service.events.publish({"damage", snapshot.tenant, {}, snapshot.id(), false, problem});
  best_effort(catalog::set_problem(database, snapshot.id(), problem));
  if (snapshot.occasion != catalog::Occasion::bake) return error;

  best_effort(database.transact([&]() -> Result<void> {
    TRY(catalog::retire_snapshot(database, snapshot.id()));
    return catalog::set_template_problem(database, snapshot.build, problem);
  }));
  service.loaded.drop(snapshot.id());
  service.sweep_due = true;
  error.message += fmt::format("; template {} is being rebuilt", snapshot.template_name);
  return error;
}

Result<std::vector<Verification>> verify(Service& service,
                                         std::span<const SnapshotRecord> snapshots) {
  std::vector<Verification> results;
  sandbox::Sound sound;
  for (const SnapshotRecord& snapshot : snapshots) {
    if (!snapshot.stored) continue;
    Result<void> checked = check_stored(*service.host, snapshot, sound);
    // Its memory image may have been stored anew during the read.
    if (!checked && checked.error().fault == Fault::not_found)
      checked = check_stored(*service.host, snapshot, sound);
    if (checked) {
      if (!snapshot.problem.empty())
        TRY(catalog::set_problem(service.database(), snapshot.id(), ""));
      results.push_back({snapshot.id()});
    } else if (TRY(is_still_stored(service, snapshot.id()))) {
      std::string problem = TRY(note_problem(service, snapshot, checked.error()));
      results.push_back({snapshot.id(), std::move(problem)});
    }
  }
  return results;
}

bool scrub_is_due(const Service& service) {
  std::error_code never;
  const auto last = std::filesystem::last_write_time(scrub_mark(service), never);
  if (never) best_effort(write_file(scrub_mark(service), ""));
  return !never &&
         std::filesystem::file_time_type::clock::now() - last > service.config.scrub_interval;
}

Result<void> scrub(Service& service) {
  const std::vector<SnapshotRecord> snapshots = TRY(catalog::all_snapshots(service.database()));
  TRY(verify(service, snapshots));
  return write_file(scrub_mark(service), format_time(wall_clock_ms()) + '\n');
}

Result<void> heal(Service& service, const catalog::Template& built) {
  catalog::Template sound = built;
  if (!TRY(sandbox::discard_damaged_layers(*service.host, built))) {
    const std::shared_ptr<Charge> charge = TRY(
        admit(service, {.tenant = built.tenant, .details = {.size = built.content.recipe.size}}));
    sound = TRY(sandbox::rebuild_template(*service.host, built));
  }
  TRY(find_or_bake(service, sandbox::Bakes(*service.host, sound, built.tenant), built.tenant,
                   true));
  return catalog::set_template_problem(service.database(), sound.build, "");
}

Result<void> destroy_snapshot(Service& service, const SnapshotId& id) {
  TRY(catalog::retire_snapshot(service.database(), id));
  service.loaded.drop(id);
  service.sweep_due = true;
  return service.host->shelf.store().remove(id.text);
}

void sweep_soon(Service& service) {
  if (!sandbox::sweep(*service.host).value_or(false)) service.sweep_due = true;
}

Result<void> expire_snapshots(Service& service) {
  for (const SnapshotRecord& snapshot :
       TRY(catalog::expired_snapshots(service.database(), wall_clock_ms()))) {
    const Result<void> destroyed = destroy_snapshot(service, snapshot.id());
    service.events.publish(Event{"expiry", snapshot.tenant, {}, snapshot.id()}.of(destroyed));
    TRY(destroyed);
  }
  return {};
}

Result<void> unload_retired(Service& service) {
  for (const SnapshotId& id : service.loaded.ids()) {
    if (!TRY(is_still_stored(service, id))) service.loaded.drop(id);
  }
  return {};
}

}  // namespace unclone::service
