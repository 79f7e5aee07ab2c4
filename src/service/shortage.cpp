#include "service/shortage.h"

#include "service/host_memory.h"
#include "service/pressure.h"
#include "service/steps.h"

namespace unclone::service {
namespace {

/// What a guest may take during a shortage, so that one which is nearly idle still answers.
constexpr std::uint64_t kSlack = 4 * kMiB;

struct Shortages {
  bool memory = false;
  DiskSpace::Reading disk;
};

/// Empty if it may run.
std::string reason_to_hold(const Shortages& shortages, Brake& brake, Brake::Use now) {
  if (!shortages.memory) brake.baseline.memory = now.memory;
  if (!shortages.disk.is_short() && !brake.is_over_quota) brake.baseline.disk = now.disk;
  if (shortages.disk.is_exhausted()) return "held: the host's disk is full";
  if (brake.waits_for_disk()) return "held: the host's disk refused a write";
  if (now.disk > brake.baseline.disk + kSlack) {
    return brake.is_over_quota ? "held: its tenant is past its max_disk"
                               : "held: the host is short of disk";
  }
  return now.memory > brake.baseline.memory + kSlack ? "held: the host is short of memory" : "";
}

}  // namespace

bool ShortageWatch::memory_is_falling() {
  constexpr std::uint64_t kStep = 64 * kMiB;
  const std::uint64_t now = read_host_memory().value_or(HostMemory()).available;
  const bool has_fallen = now + kStep < available_;
  if (has_fallen || now > available_) available_ = now;
  return has_fallen;
}

void ShortageWatch::look() {
  Service& service = *service_;
  const Roster::Entries running = service.roster.all();
  // The keeper's samples can be a second old.
  if (!running.empty() && memory_is_falling()) {
    for (const auto& [id, resident] : running) resident->measure();
  }
  const Shortages shortages{!running.empty() && under_pressure(service), service.disk.read()};
  if (shortages.disk.is_short()) service.disk.announce_shortage();
  // Letting a VM go would undo what the warden has done.
  const bool may_let_go = service.host->check_lease().has_value();
  std::uint64_t largest = 0;
  for (const auto& [id, resident] : running) {
    Brake& brake = resident->brake;
    const Brake::Use now{shortages.memory ? resident->measure() : resident->measured(),
                         resident->disk_used()};
    largest = std::max(largest, now.memory + now.disk);
    const std::string reason = reason_to_hold(shortages, brake, now);
    if (reason.empty() && !may_let_go) continue;
    if (!brake.hold(reason, now.memory)) continue;
    tell_state(service, {.id = id, .tenant = resident->tenant},
               reason.empty() ? "running: no longer held" : reason, reason.empty());
  }
  service.disk.set_park_room(service.config.host.s3 ? 0 : largest);
}

Result<void> measure_tenants(Service& service) {
  std::map<std::string, std::vector<std::shared_ptr<Resident>>> by_tenant;
  for (const auto& [id, resident] : service.roster.all()) {
    if (!service.config.quota_of(resident->tenant).disk) continue;
    by_tenant[resident->tenant].push_back(resident);
    const std::uint64_t used = resident->disk_used();
    if (used < resident->brake.recorded_disk + kMiB) continue;
    const Result<SandboxRecord> noted =
        catalog::amend_sandbox(service.database(), id, [&](SandboxRecord& record) {
          if (record.state == State::running) record.details.disk_used = used;
          return Result<void>();
        });
    if (noted) resident->brake.recorded_disk = used;
  }
  for (const auto& [tenant, residents] : by_tenant) {
    const bool is_over = TRY(catalog::get_disk_usage(service.database(), tenant)) >
                         service.config.quota_of(tenant).disk;
    for (const auto& resident : residents) resident->brake.is_over_quota = is_over;
  }
  return {};
}

Result<void> retry_write(Service& service, const SandboxId& id) {
  const Held held = TRY(hold(service, id, {State::running}));
  TRY(service.host->check_lease());
  const std::shared_ptr<void> lifted = held.resident->brake.lift();
  TRY(held.resident->guest().vm->resume());
  // Its clocks stood still with it.
  if (held.record.details.identity != catalog::IdentityMode::identical)
    held.resident->post(wire::Claim{wall_clock_now(), {}, false}, best_effort<wire::Done>);
  return {};
}

}  // namespace unclone::service
