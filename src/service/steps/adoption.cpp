#include "service/steps/adoption.h"

#include "service/state/vault.h"
#include "vm/image_note.h"
#include "vm/volumes.h"

namespace unclone::service {

/// One that is gone is taken from the guest, which runs on.
Result<std::vector<volume::Mount>> Adoption::reopen_mounts(const SandboxRecord& record) const {
  std::vector<volume::Mount> opened;
  for (const catalog::Mount& mount : record.details.mounts) {
    Result<volume::Mount> one = mounts.open(mount);
    if (one || one.error().fault != Fault::conflict) {
      opened.push_back(TRY(std::move(one)));
      continue;
    }
    events.tell_state(
        record, fmt::format("running without {}: {}", mount.path, one.error().message), false);
  }
  return opened;
}

/// After a failure `left` still has its folder and its VM.
Result<vm::Guest> Adoption::take_control(const SandboxRecord& record, Leftover& left) const {
  catalog::Blueprint blueprint = TRY(blueprint_of(database, record));
  std::vector<volume::Mount> volumes = TRY(reopen_mounts(record));
  auto oversight =
      TRY(credential_cache.terms_for(record, Vault::open(store, record).value_or(Vault())))
          .oversight;
  // Taking control of a VM may undo what the watchdog has done.
  TRY(coordinator.check_lease());
  TRY(left.vm->reconnect());
  // The last daemon may have died in a capture, or before a claim. In both cases this is the only
  // descendant there is, so it may simply run.
  TRY(left.vm->resume());
  vmm::VerifiedImage image = TRY(left.vm->image());
  const MemoryId id = TRY(vm::identify_image(left.folder, image, record.details.memory));
  std::unique_ptr<disk::Disk> disk = TRY(disk::Disk::open(left.folder, settings.work_folder()));
  vm::Guest guest = TRY(vm::Guest::connect(std::move(left.folder), std::move(left.vm),
                                           std::move(blueprint), vm::Channel::Past::torn));
  storage.deltas.share(disk->sealed());
  guest.disk = std::move(disk);
  storage.deltas.share(guest.disk->sealed());
  guest.run_on(storage.share(std::make_shared<snapshots::MemoryImage>(
      snapshots::MemoryImage{id, std::move(image), {}, "unknown owner of " + id.text})));
  guest.generation = record.details.renewal.generation;
  guest.oversight = std::move(oversight);
  if (!record.details.mounts.empty()) vm::adopt_volumes(guest, std::move(volumes));
  return guest;
}

void Adoption::bring_up_to_date(const SandboxRecord& record, vm::Guest& guest) const {
  // If these fail, the rules that it ran under stay, and that is no reason to lose the sandbox.
  const Result<void> networked =
      network.adopt(guest).and_then([&] { return vm::set_egress(guest, record.details.egress); });
  if (!networked) events.tell_state(record, "running: " + networked.error().message, false);
  // A guest that is slow to answer must not be taken for dead.
  const bool answers = guest.channel->wait_for_agent(5s).has_value();
  if (answers && record.details.identity != catalog::IdentityMode::identical) {
    best_effort(guest.call(wire::Claim{wall_clock_now(), {}, false}, 5s));
  }
  // They are what is on record, whether the last daemon died in a capture or in replacing one.
  if (const Result<Vault> vault = Vault::open(store, record); !vault || !vault->issued.empty()) {
    guest.secrets = vault.value_or(Vault()).current;
    guest.channel->post(wire::PlaceSecrets{guest.secrets}, best_effort<wire::Done>);
  }
  guest.channel->post(wire::Claim{}, best_effort<wire::Done>);
}

Result<void> Adoption::adopt(const SandboxRecord& record) const {
  const std::shared_ptr<Leftover> left = leftovers.find(record.id);
  if (!left) return fail(Fault::busy, "sandbox {} is starting", record.id);
  if (!left->vm) return recorder.note_vm_gone(record, "its VM ended while no daemon ran");
  if (disk_space.read().is_exhausted() && !left->vm->has_ended()) {
    best_effort(left->vm->set_stopped(true));
    return fail(Fault::no_space, "sandbox {} is held: the host's disk is full", record.id);
  }
  Result<vm::Guest> guest = take_control(record, *left);
  if (!guest) {
    const Fault fault = guest.error().fault;
    if (fault != Fault::guest && fault != Fault::damaged && !left->vm->has_ended()) {
      return fail(fault, "the VM of sandbox {} cannot be taken over yet: {}", record.id,
                  guest.error().message);
    }
    left->vm.reset();
    left->charge.reset();
    return recorder.note_vm_gone(record, guest.error().message);
  }
  bring_up_to_date(record, *guest);
  instances.replace(record.id, std::make_shared<Instance>(record.tenant, *std::move(guest),
                                                          std::move(left->charge)));
  leftovers.drop(record.id);
  events.tell_state(record, "running: adopted");
  best_effort(recorder.finish_switch(record.id, record.details.reason));
  return {};
}

}  // namespace unclone::service
