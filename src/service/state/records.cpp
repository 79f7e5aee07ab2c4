#include "service/state/records.h"

#include <algorithm>

#include "service/state/load_history.h"
#include "service/state/vault.h"

namespace unclone::service {
namespace {

catalog::Holding holding_of_disk(std::span<const catalog::ListedDelta> deltas, std::uint64_t used) {
  // A template's own few blocks count for each of its sandboxes, or every create and removal in a
  // fleet would write the same row of the catalog.
  const bool skips_lowest = !deltas.empty() && deltas.front().bytes < 8 * kMiB;
  catalog::Holding holding{skips_lowest ? deltas.front().bytes : 0};
  for (const auto& [id, bytes] : deltas.subspan(skips_lowest ? 1 : 0))
    holding.add({"host " + id.text, bytes});
  holding.total = std::max(holding.total, used);
  return holding;
}

}  // namespace

catalog::Holding holding_on_host(const disk::Disk& disk) {
  const std::uint64_t used = disk.usage().used;
  std::vector<catalog::ListedDelta> deltas;
  for (const auto& delta : disk.sealed().deltas)
    deltas.push_back({delta->id, length_of(delta->data)});
  return holding_of_disk(deltas, used);
}

catalog::Holding holding_on_host(const catalog::Manifest& origin) {
  return holding_of_disk(origin.disk_deltas, origin.disk_used);
}

Failure wrong_state(const SandboxRecord& record) {
  const std::string& reason = record.details.reason;
  return fail(Fault::conflict, "sandbox {} is {}{}{}", record.id, name_of(record.state),
              reason.empty() ? "" : " (" + reason + ')',
              record.state == State::lost ? "; a resume boots it on its disk" : "");
}

Result<void> note_running(const store::Store& store, SandboxRecord& record, const vm::Guest& guest,
                          const catalog::RenewalRecord& renewal) {
  record.state = State::running;
  catalog::SandboxDetails& details = record.details;
  details.reason = guest.boot_notice;
  details.cold = !guest.boot_notice.empty();
  details.renewal = renewal;
  details.folder = guest.folder.path().filename();
  details.memory = guest.memory->id;
  details.blueprint = guest.blueprint;
  details.disk = guest.disk->usage().size;
  details.hold(holding_on_host(*guest.disk));
  if (!guest.identity) return {};
  Vault vault = TRY(Vault::open(store, record));
  vault.identity = guest.identity;
  return vault.seal_into(store, record);
}

Result<catalog::Blueprint> blueprint_of(catalog::Database& database, const SandboxRecord& record) {
  if (record.details.blueprint) return *record.details.blueprint;
  return TRY(catalog::get_snapshot(database, record.snapshot)).manifest.blueprint;
}

catalog::PortRule rule_of(const SandboxRecord& sandbox, std::uint16_t port) {
  const auto found = std::ranges::find(sandbox.details.ports, port, &catalog::PortRule::port);
  if (found != sandbox.details.ports.end()) return *found;
  return {port, sandbox.details.other_ports.is_public, sandbox.details.other_ports.wakes};
}

}  // namespace unclone::service
