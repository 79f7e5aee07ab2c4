#include "bench/heavy/disk_speed.h"

#include <charconv>

#include "sandbox/capture.h"
#include "sandbox/renewal.h"
#include "vm/command.h"
#include "vm/files.h"

namespace unclone::embedded {
std::string_view disk_speed();
}  // namespace unclone::embedded

namespace unclone::bench {
namespace {

Result<snapshots::Snapshot> capture_with_a_file(Rig& rig, vm::Factory& vms) {
  const SandboxId id = TRY(rig.create());
  vm::Guest& guest = rig.guest(id);
  TRY(vm::put_bytes(guest, "/run/disk_speed.py", embedded::disk_speed(), 0644));
  TRY(vm::run_script(guest, "python3 /run/disk_speed.py prepare", 10min));
  Result<snapshots::Snapshot> snapshot = sandbox::capture(vms, guest);
  TRY(rig.service().remove(id));
  return snapshot;
}

/// Only a VM that outlives its owner has its flushes passed on, so this one ends by itself.
Result<vm::Guest> start_on_disk(vm::Factory& vms, const snapshots::Snapshot& snapshot, bool plain) {
  vm::Guest guest = TRY(vms.restore(snapshot, {.outlives_owner = true, .plain_disk = plain}));
  TRY(guest.disk->sync());
  TRY(sandbox::renew(guest, sandbox::RenewalScope::parent(), vm::kCallTimeout));
  TRY(sandbox::claim(guest, {}));
  TRY(guest.call(vm::shell_command("sleep 1h; echo o >/proc/sysrq-trigger")));
  return guest;
}

Result<void> sample_disk(const vm::Guest& guest, Report& report) {
  TRY(vm::run_script(guest, "python3 /run/disk_speed.py measure >/run/rates", 10min));
  const std::string lines = TRY(vm::get_bytes(guest, "/run/rates", kKiB));
  for (const std::string_view line : split(lines, '\n')) {
    const std::string_view name = line.substr(0, line.find(' '));
    const std::string_view number = trim(line.substr(name.size()));
    double rate = 0;
    std::from_chars(number.data(), number.data() + number.size(), rate);
    report.record(fmt::format("{}_disk_{}", guest.disk->is_served() ? "served" : "plain", name),
                  name.starts_with("sequential") ? "MiB/s" : "1/s", rate);
  }
  return {};
}

}  // namespace

Result<void> measure_disk_speed(Rig& rig, const Plan& plan) {
  constexpr std::size_t kMostRounds = 100;
  vm::Factory& vms = rig.own(plan).vms;
  const snapshots::Snapshot snapshot = TRY(capture_with_a_file(rig, vms));
  const vm::Guest served = TRY(start_on_disk(vms, snapshot, false));
  if (!served.disk->is_served()) {
    plan.vms.progress(Tell::step,
                      "the disks' speeds are skipped, as this host has only plain ones");
    return {};
  }
  plan.vms.progress(Tell::step, "a served and a plain disk, in turns");
  const vm::Guest plain = TRY(start_on_disk(vms, snapshot, true));
  for (std::size_t round = 0; round < std::min(plan.rounds, kMostRounds); ++round) {
    TRY(sample_disk(served, plan.report));
    TRY(sample_disk(plain, plan.report));
  }
  for (const char* const name :
       {"sequential_read", "random_read", "sequential_write", "random_write", "fsync"}) {
    plan.report.compare(fmt::format("disk_{}_vs_plain", name), fmt::format("served_disk_{}", name),
                        fmt::format("plain_disk_{}", name), 0.9, true);
  }
  return {};
}

}  // namespace unclone::bench
