// The machine ID, in systemd's place and in D-Bus's.
#include "renew/open_file.h"
#include "renew/step.h"

namespace unclone::renew {
namespace {

Result<Action> prepare_machine_id(const Census& /*census*/) {
  const OpenFile systemd = TRY(OpenFile::open_in_memory("/etc/machine-id"));
  const OpenFile dbus = TRY(OpenFile::open_in_memory("/var/lib/dbus/machine-id"));
  return [systemd, dbus](const Renewal& renewal) -> Result<void> {
    const std::string line = renewal.identity->machine_id + '\n';
    TRY(systemd.replace(*renewal.identity, line));
    return dbus.replace(*renewal.identity, line);
  };
}

}  // namespace

const Step kMachineId{"machine_id", carries<&Renewal::identity>, prepare_machine_id};

}  // namespace unclone::renew
