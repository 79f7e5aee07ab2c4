#include "service/state/records.h"

#include <algorithm>

#include "service/state/load_history.h"
#include "service/state/vault.h"

namespace unclone::service {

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
  const disk::Usage disk = guest.disk->usage();
  std::tie(details.disk, details.disk_used) = std::pair(disk.size, disk.used);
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
