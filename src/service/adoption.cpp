#include "service/adoption.h"

#include "catalog/places.h"
#include "sandbox/network.h"
#include "service/ending.h"
#include "service/preserve.h"
#include "service/revert.h"
#include "service/vault.h"

namespace unclone::service {
namespace {

/// After a failure `left` still has its folder and its VM.
Result<sandbox::Guest> take_control(Service& service, const SandboxRecord& record, Leftover& left) {
  catalog::Blueprint blueprint = TRY(blueprint_of(service, record));
  // Taking control of a VM may undo what the warden has done.
  TRY(service.host->check_lease());
  TRY(left.vm->reconnect());
  // The last daemon may have died in a capture, or before a claim. In both cases this is the only
  // descendant there is, so it may simply run.
  TRY(left.vm->resume());
  vmm::VerifiedImage image = TRY(left.vm->image());
  sandbox::Guest guest =
      TRY(sandbox::Guest::connect(std::move(left.folder), std::move(left.vm), std::move(blueprint),
                                  sandbox::Channel::Past::torn));
  guest.memory = service.host->shelf.share(std::make_shared<sandbox::MemoryImage>(
      sandbox::MemoryImage{record.details.memory,
                           std::move(image),
                           {},
                           "unknown owner of " + record.details.memory.text}));
  guest.generation = record.details.renewal.generation;
  return guest;
}

void bring_up_to_date(Service& service, const SandboxRecord& record, sandbox::Guest& guest) {
  // If these fail, the rules that it ran under stay, and that is no reason to lose the sandbox.
  const Result<void> networked = sandbox::adopt_link(*service.host, guest).and_then([&] {
    return sandbox::set_egress(guest, record.details.egress);
  });
  if (!networked) tell_state(service, record, "running: " + networked.error().message, false);
  // A guest that is slow to answer must not be taken for dead.
  const bool answers = guest.channel->wait_for_agent(5s).has_value();
  if (answers && record.details.identity != catalog::IdentityMode::identical) {
    best_effort(guest.call(wire::Claim{wall_clock_now(), {}, false}, 5s));
  }
  // They are what is on record, whether the last daemon died in a capture or in replacing one.
  if (const Result<Vault> vault = Vault::open(service, record); !vault || !vault->issued.empty()) {
    guest.secrets = vault.value_or(Vault()).current;
    guest.channel->post(wire::PlaceSecrets{guest.secrets}, best_effort<wire::Done>);
  }
  guest.channel->post(wire::Claim{}, best_effort<wire::Done>);
}

/// Whether it was the folder of another VM than the sandbox's last, and has been removed.
Result<bool> drop_if_stale(Service& service, const SandboxId& id) {
  const Turns::Turn turn = TRY(service.turns.take(id.text));
  const std::shared_ptr<Leftover> left = service.leftovers.find(id);
  const Result<SandboxRecord> record = catalog::get_sandbox(service.database(), id);
  if (!record && record.error().fault != Fault::not_found) return Failure(record.error());
  if (left && record && record->state != State::parked &&
      record->details.folder == left->folder.path().filename())
    return false;
  service.leftovers.drop(id);
  return true;
}

}  // namespace

Result<void> adopt(Service& service, const SandboxRecord& record) {
  const std::shared_ptr<Leftover> left = service.leftovers.find(record.id);
  if (!left) return fail(Fault::busy, "sandbox {} is starting", record.id);
  if (!left->vm) return note_vm_gone(service, record, "its VM ended while no daemon ran");
  if (service.disk.read().is_exhausted() && !left->vm->has_ended()) {
    best_effort(left->vm->set_stopped(true));
    return fail(Fault::no_space, "sandbox {} is held: the host's disk is full", record.id);
  }
  Result<sandbox::Guest> guest = take_control(service, record, *left);
  if (!guest) {
    const Fault fault = guest.error().fault;
    if (fault != Fault::guest && fault != Fault::damaged && !left->vm->has_ended()) {
      return fail(fault, "the VM of sandbox {} cannot be taken over yet: {}", record.id,
                  guest.error().message);
    }
    left->vm.reset();
    left->charge.reset();
    return note_vm_gone(service, record, guest.error().message);
  }
  bring_up_to_date(service, record, *guest);
  service.roster.replace(record.id, std::make_shared<Resident>(record.tenant, *std::move(guest),
                                                               std::move(left->charge)));
  service.leftovers.drop(record.id);
  tell_state(service, record, "running: adopted");
  best_effort(finish_switch(service, record.id, record.details.reason));
  return {};
}

Result<void> note_vm_gone(Service& service, const SandboxRecord& record,
                          const std::string& reason) {
  if (record.parked_in.text.empty()) return mark_lost(service, record.id, reason);
  return catch_up(service, record.id, [&database = service.database(), id = record.id] {
    return catalog::return_to_park(database, id).map([](const SandboxRecord&) {});
  });
}

Result<void> settle_leftover(Service& service, const SandboxId& id) {
  if (TRY(drop_if_stale(service, id))) return {};
  Held held = TRY(hold(service, id, {State::running, State::parked, State::lost}));
  return store_lost_disk(service, held);
}

}  // namespace unclone::service
