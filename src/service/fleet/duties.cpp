#include "service/fleet/duties.h"

#include <sys/stat.h>

#include "base/file.h"
#include "catalog/journal.h"
#include "catalog/places.h"
#include "sandbox/bakes.h"
#include "sandbox/templates.h"
#include "service/host_memory.h"
#include "service/steps.h"
#include "vmm/compatibility.h"
#include "wire/codec.h"

namespace unclone::service {
namespace {

/// Only a daemon with the same one can find the same VMs. A copy of the home has another.
Result<std::string> home_identity(const Path& home) {
  struct stat status{};
  if (::stat(home.c_str(), &status) != 0) return fail_errno("look at {}", home);
  return fmt::format("{} {}:{}", trim(TRY(read_file("/proc/sys/kernel/random/boot_id"))),
                     status.st_dev, status.st_ino);
}

/// Stored: fields may only be appended.
struct SharedEvent {
  std::string type;
  std::string tenant;
  SandboxId sandbox;
  SnapshotId snapshot;
  bool ok = true;
  std::string detail;
  std::optional<std::int64_t> took_ticks;
  std::int64_t time = 0;
};

std::string encode_event(const Event& event) {
  return wire::encode(
      SharedEvent{event.type, event.tenant, event.sandbox, event.snapshot, event.ok, event.detail,
                  event.took ? std::optional(event.took->count()) : std::nullopt, event.time});
}

Result<Event> decode_event(const catalog::JournalEntry& entry) {
  const SharedEvent shared = TRY(wire::decode<SharedEvent>(entry.content));
  Event event{shared.type,     shared.tenant, shared.sandbox,
              shared.snapshot, shared.ok,     shared.detail};
  if (shared.took_ticks) event.took = Clock::duration(*shared.took_ticks);
  event.id = entry.number;
  event.time = shared.time;
  return event;
}

}  // namespace

Result<void> join_fleet(Service& service, std::string address, Peers& peers) {
  // A sandbox that moved here would lose its network.
  if (const std::optional<std::string>& obstacle = net::Links::obstacle())
    return fail(Fault::invalid, "a node must give its guests a network, but {}", *obstacle);
  sandbox::Host& host = *service.host;
  const std::string compatibility = TRY(host.vmm.get())->compatibility();
  catalog::NodeTraits traits{service.config.node_name,
                             std::move(address),
                             std::string(vmm::kind_of(compatibility)),
                             UNCLONE_VERSION,
                             sandbox::shipped_editions(),
                             static_cast<std::uint32_t>(service.gate.width()),
                             std::string(vmm::particulars_of(compatibility))};
  traits.editions.push_back(TRY(sandbox::guest_software(host)));
  sandbox::Warden warden = TRY(sandbox::Warden::appoint(host.settings));
  // NOLINTNEXTLINE(modernize-make-unique): its members cannot be moved
  service.node.reset(new NodeRole{traits, std::move(warden), &peers});
  service.events.share();
  host.fleet->database->confide_in(
      [&host](std::string_view cause) { host.progress(Tell::step, cause); });
  host.fleet->lease->report(current_load(service));
  // The last daemon's lease may have been longer than this one.
  TRY(service.node->warden.shorten(host.fleet->lease->until()));
  TRY(host.fleet->lease->become_node(TRY(home_identity(host.settings.home)), traits));
  host.fleet->lookout.mourn_with(
      [&service](const Node& /*node*/, std::span<const SandboxRecord> bereaved) {
        for (const SandboxRecord& record : bereaved) {
          const bool lost = record.state == State::lost;
          tell_state(service, record, lost ? "lost: " + record.details.reason : "parked", !lost);
        }
      });
  return host.fleet->lookout.look();
}

void follow_lease(Service& service, std::function<void()> rejoin) {
  service.host->fleet->lease->listen(
      {[&service](std::int64_t until) { best_effort(service.node->warden.extend(until)); },
       [&service, rejoin = std::move(rejoin)] {
         // From outside, as other threads may be using them. Dropping an orphan kills it.
         vmm::find_orphans(service.host->settings.vms_folder());
         rejoin();
       }});
}

Result<void> leave_fleet(Service& service) {
  TRY(exchange_events(service, false));
  if (!service.node || !service.roster.all().empty()) return {};
  service.host->fleet->lease->stop_renewing();
  // A request that was cut off may have left a VM.
  if (!vmm::find_workers(service.host->settings.vms_folder()).empty()) return {};
  return service.host->fleet->lease->give_up();
}

catalog::NodeLoad current_load(Service& service) {
  constexpr std::size_t kMostImages = 64;
  const std::uint64_t limit = service.config.memory_limit;
  catalog::NodeLoad load{limit, limit - std::min(limit, service.admission.totals().committed),
                         service.roster.all().size(), service.node->draining,
                         service.host->shelf.images_in_use()};
  if (const Result<HostMemory> memory = read_host_memory())
    load.free_memory = std::min(load.free_memory, memory->available);
  load.images.resize(std::min(load.images.size(), kMostImages));
  return load;
}

bool leads(Service& service) {
  if (!service.node) return true;
  const std::vector<Node> nodes = service.host->fleet->lookout.nodes();
  const auto oldest = std::ranges::find_if(nodes, &Node::alive);
  return oldest != nodes.end() && oldest->fence == service.lease();
}

Result<void> note_limits(Service& service, const SandboxId& id) {
  const Result<Held> held = hold(service, id, {State::running}, 0s);
  if (!held) return {};  // It is asked again soon.
  const bool spared = held->record.parked_in.text.empty() &&
                      !TRY(catalog::counts_against_a_limit(service.database(), id));
  TRY(service.node->warden.spare(held->resident->guest().folder.path().filename(), spared));
  held->resident->limits_are_known = true;
  return {};
}

Result<void> forget_limits(Service& service, Resident& resident) {
  if (!service.node) return {};
  resident.limits_are_known = false;
  return service.node->warden.spare(resident.guest().folder.path().filename(), false);
}

Result<void> exchange_events(Service& service, bool fetch) {
  if (!service.node) return {};
  const std::scoped_lock lock(service.node->exchanging_events);
  std::vector<std::string> unsent;
  std::ranges::transform(service.events.unsent(), std::back_inserter(unsent), encode_event);
  TRY(catalog::append_to_journal(service.database(), unsent, Events::kKept));
  service.events.note_sent(unsent.size());
  if (!fetch) return {};
  for (const catalog::JournalEntry& entry : TRY(catalog::read_journal(
           service.database(), static_cast<std::int64_t>(service.events.last_id())))) {
    service.events.receive(TRY(decode_event(entry)));
  }
  return {};
}

}  // namespace unclone::service
