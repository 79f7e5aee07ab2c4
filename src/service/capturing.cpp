#include "service/capturing.h"

#include "sandbox/capture.h"
#include "sandbox/coverage.h"
#include "service/vault.h"

namespace unclone::service {
namespace {

using catalog::Occasion;

Result<sandbox::Snapshot> capture_guest(Service& service, const Held& held, const Vault& vault,
                                        const sandbox::CaptureOptions& options) {
  sandbox::Guest& guest = held.resident->guest();
  guest.secrets = vault.current;
  guest.blueprint.egress = held.record.details.egress;
  guest.has_had_secrets = vault.needs_search();
  return sandbox::capture(*service.host, guest, options);
}

void tell_capture(Service& service, const SandboxRecord& source, Occasion occasion,
                  const Result<sandbox::Snapshot>& snapshot) {
  Event event{"capture", source.tenant, source.id, {}, true, name_of(occasion)};
  if (snapshot)
    std::tie(event.snapshot, event.took) = std::pair(snapshot->manifest.id, snapshot->pause);
  service.events.publish(std::move(event).of(snapshot));
}

/// The guest has a new generation even if its snapshot is then refused, so that goes on record now.
Result<void> note_renewal(Service& service, Held& held, const SnapshotId& snapshot,
                          Result<catalog::RenewalRecord> renewal) {
  const SandboxRecord& source = held.record;
  if (!renewal)
    service.events.publish(Event{"renewal", source.tenant, source.id, snapshot}.of(renewal));
  catalog::RenewalRecord done = TRY(std::move(renewal));
  tell_renewal(service, source, snapshot, done);
  // An earlier failure stays on record: it left the identity unrenewed, which this does not mend.
  done.failure = source.details.renewal.failure;
  held.record.details.renewal = done;
  held.resident->touch();
  return catch_up(service, source.id, [&database = service.database(), id = source.id, done] {
    const auto note = [&](SandboxRecord& record) {
      record.details.renewal = done;
      return Result<void>();
    };
    return catalog::amend_sandbox(database, id, note).map([](const SandboxRecord&) {});
  });
}

}  // namespace

Result<Captured> capture_and_carry_on(Service& service, Held& held, Occasion occasion, bool cold) {
  const SandboxRecord& source = held.record;
  sandbox::Guest& guest = held.resident->guest();
  const Vault vault = TRY(Vault::open(service, source));
  const bool is_stored = occasion == Occasion::checkpoint;
  const std::uint64_t memory = cold ? 0 : held.resident->measure();
  const std::uint64_t disk = held.resident->disk_used();
  TRY(make_room(service, source, memory));
  Captured captured{.charge = service.admission.charge(memory)};
  const DiskSpace::Claim for_copy = TRY(admit_disk(service, source, disk));
  if (is_stored && !service.config.host.s3)
    captured.claim = TRY(admit_disk(service, source, disk + memory));

  const std::shared_ptr<void> lifted = held.resident->brake.lift();
  Result<sandbox::Snapshot> snapshot =
      capture_guest(service, held, vault, {.flush = is_stored, .cold = cold});
  if (const auto covered = snapshot ? sandbox::check_covered(snapshot->manifest) : Result<void>();
      !covered) {
    sandbox::abandon_capture(guest);
    TRY(tell_policy(service, source, source.snapshot, covered));
  }
  Result<catalog::RenewalRecord> renewal;
  if (snapshot) renewal = sandbox::carry_on(*service.host, guest);
  tell_capture(service, source, occasion, snapshot);
  captured.snapshot = TRY(std::move(snapshot));
  TRY(note_renewal(service, held, captured.snapshot.manifest.id, std::move(renewal)));
  TRY(vault.note_in(captured.snapshot, *service.host, guest));
  captured.record = record_of(source, occasion, captured.snapshot.manifest);
  return captured;
}

Result<Captured> capture_for_park(Service& service, const Held& held, bool cold) {
  Result<sandbox::Snapshot> snapshot =
      capture_guest(service, held, TRY(Vault::open(service, held.record)),
                    {.flush = true, .cold = cold, .in_place = true});
  tell_capture(service, held.record, Occasion::park, snapshot);
  Captured captured{TRY(std::move(snapshot))};
  captured.record = record_of(held.record, Occasion::park, captured.snapshot.manifest);
  return captured;
}

SnapshotRecord record_of(const SandboxRecord& source, Occasion occasion,
                         catalog::Manifest manifest) {
  SnapshotRecord record{.tenant = source.tenant,
                        .occasion = occasion,
                        .template_name = source.template_name,
                        .parent = source.snapshot,
                        .source = source.id,
                        .created = wall_clock_ms(),
                        .manifest = std::move(manifest)};
  if (occasion == Occasion::park) record.policy = {.max_live = 1, .max_restores = 1};
  return record;
}

}  // namespace unclone::service
