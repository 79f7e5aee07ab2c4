#include "service/origin.h"

#include "sandbox/boot.h"
#include "sandbox/layers.h"
#include "service/upkeep.h"

namespace unclone::service {
namespace {

bool can_boot(Service& service, const SnapshotRecord& origin) {
  const auto is_sound = [&](const std::string& layer) {
    return sandbox::get_layer(*service.host, layer).has_value();
  };
  return std::ranges::all_of(origin.manifest.blueprint.layers, is_sound) &&
         service.host->shelf.has_sound_disk(origin);
}

}  // namespace

Result<std::shared_ptr<const sandbox::Snapshot>> load_origin(Service& service,
                                                             const SandboxRecord& sandbox,
                                                             const SnapshotRecord& origin,
                                                             bool cold) {
  const DiskSpace::Claim claim = TRY(admit_disk(service, sandbox, origin.manifest.disk_used));
  if (!cold && !origin.manifest.cold) return service.loaded.get(origin);
  service.boots.acquire();
  // A boot touches all of its memory, beside which the sandbox then has its own.
  const std::shared_ptr<Charge> charge = service.admission.charge(sandbox.details.size.memory);
  Result<sandbox::Snapshot> booted = sandbox::boot_on_disk_of(*service.host, origin);
  service.boots.release();
  return std::make_shared<const sandbox::Snapshot>(TRY(std::move(booted)));
}

Error explain_failed_start(Service& service, const SnapshotRecord& origin, bool cold, Error error) {
  error = note_damage(service, origin, std::move(error));
  const bool is_the_memory = error.fault == Fault::damaged || error.fault == Fault::conflict;
  if (!is_the_memory || cold || origin.manifest.cold ||
      origin.occasion == catalog::Occasion::bake || !can_boot(service, origin))
    return error;
  const std::size_t first_line = std::min(error.message.find('\n'), error.message.size());
  error.message.insert(first_line,
                       "; its files are whole, and --cold (cold) boots them without its memory");
  return error;
}

}  // namespace unclone::service
