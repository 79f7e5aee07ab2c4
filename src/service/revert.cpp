#include "service/revert.h"

#include "catalog/places.h"
#include "sandbox/capture.h"
#include "service/origin.h"
#include "service/preserve.h"

namespace unclone::service {
namespace {

Result<void> switch_back(catalog::Database& database, const SandboxRecord& before,
                         const SnapshotId& target, bool workload_ran) {
  TRY(catalog::amend_sandbox(database, before.id, [&](SandboxRecord& record) -> Result<void> {
    std::tie(record.state, record.snapshot, record.parked_in, record.details) =
        std::tie(before.state, before.snapshot, before.parked_in, before.details);
    TRY(catalog::leave_places(database, record.id,
                              record.state == State::lost ? SnapshotId() : record.snapshot));
    return workload_ran ? Result<void>() : catalog::uncount_restore(database, target);
  }));
  return {};
}

/// One change of a sandbox's VM. The catalog switches to the new VM after its renewal and before
/// its thaw, with the old one paused. So wherever the daemon dies, only one of them ever runs
/// again.
class Switch {
 public:
  Switch(Service& service, Held& held, const SnapshotRecord& target, const RevertOptions& options)
      : service_(&service),
        held_(&held),
        target_(&target),
        options_(&options),
        after_(held.record) {}

  Result<SandboxRecord> run(std::string_view purpose) {
    TRY(tell_policy(*service_, before(), target_->id(), rehearse()));
    Result<Clone> clone = start(purpose);
    if (!clone) {
      undo(false);
      return Failure(
          explain_failed_start(*service_, *target_, options_->cold, std::move(clone).error()));
    }
    if (!clone->started && !is_resume()) {
      clone->resident->stop(clone->started.error());
      undo(true);
      return Failure(clone->started.error());
    }
    // The one restore of its park is used up, so this VM is all that is left of the sandbox.
    sandbox::Guest& guest = clone->resident->guest();
    if (!clone->started) guest.channel->post(wire::Claim{}, best_effort<wire::Done>);
    service_->roster.replace(
        before().id, clone->resident,
        {Fault::conflict, fmt::format("sandbox {} was rolled back", before().id)});
    Result<SandboxRecord> running = finish_switch(*service_, before().id, guest.boot_notice);
    TRY(about(fmt::format("sandbox {} has left its park", before().id), clone->started));
    return running;
  }

 private:
  catalog::Database& database() const { return service_->database(); }
  const SandboxRecord& before() const { return held_->record; }
  bool is_resume() const { return target_->occasion == catalog::Occasion::park; }

  Result<void> take_place() const {
    // Its disk counts already, and its files must stay within reach even past max_disk.
    TRY(check_quota(*service_, before().tenant, 0,
                    held_->resident ? 0 : before().details.size.memory));
    return catalog::take_place(database(), target_->id(), before().id);
  }

  /// Asks the policy without taking anything, so that a refusal costs no VM.
  Result<void> rehearse() const {
    Result<void> answer;
    best_effort(database().transact([&]() -> Result<void> {
      answer = take_place();
      return fail(Fault::internal, "only asking");
    }));
    return answer;
  }

  Result<Clone> start(std::string_view purpose) {
    std::shared_ptr<Charge> charge = TRY(admit(*service_, before()));
    const auto snapshot = TRY(load_origin(*service_, before(), *target_, options_->cold));
    Vault vault = TRY(Vault::open(*service_, before()));
    vault.inherit(*snapshot);
    TRY(vault.grant(options_->secrets));
    TRY(vault.seal_into(*service_, after_));
    sandbox::Novelty novelty =
        is_resume() ? sandbox::Novelty::resume() : sandbox::Novelty::rollback();
    if (!snapshot->boot_notice.empty())
      novelty = sandbox::Novelty::reboot(before().id, vault.identity);
    return start_clone(
        *service_, after_, *snapshot, std::move(charge),
        {.novelty = std::move(novelty),
         .generation = before().details.renewal.generation,
         .before_claim = [this](const sandbox::Restored& restored) { return commit(restored); },
         .before_thaw = [this] { return give_up_park(); }},
        purpose);
  }

  /// May be called a second time, for the restore's second try.
  Result<void> commit(const sandbox::Restored& restored) {
    if (held_->resident) {
      lifted_ = held_->resident->brake.lift();
      const Result<void> paused = held_->resident->guest().vm->pause();
      if (!held_->resident->death()) TRY(paused);
    }
    TRY(catalog::amend_sandbox(database(), before().id, [&](SandboxRecord& record) -> Result<void> {
      if (!committed_) TRY(take_place());
      make_own(*service_, record);
      record.details.secrets = after_.details.secrets;
      TRY(note_running(*service_, record, restored.guest, restored.renewal));
      if (restored.renewal.failure.empty())
        record.details.renewal.failure = before().details.renewal.failure;
      if (!is_resume()) record.snapshot = target_->id();
      return {};
    }));
    committed_ = true;
    return {};
  }

  /// Once the workload has run, a crash must not send the sandbox back to run from its park again.
  Result<void> give_up_park() const {
    if (!is_resume()) return {};
    TRY(catalog::amend_sandbox(database(), before().id, [](SandboxRecord& record) {
      record.parked_in = {};
      return Result<void>();
    }));
    return {};
  }

  void undo(bool workload_ran) const {
    if (committed_) {
      best_effort(
          catch_up(*service_, before().id,
                   [&store = database(), was = before(), target = target_->id(), workload_ran] {
                     return switch_back(store, was, target, workload_ran);
                   }));
    }
    if (!lifted_) return;
    // Resuming it would undo what the warden has done.
    if (catalog::insist([&] { return service_->host->check_lease(); }))
      sandbox::abandon_capture(held_->resident->guest());
  }

  Service* service_;
  Held* held_;
  const SnapshotRecord* target_;
  const RevertOptions* options_;
  /// The sandbox with the secrets that it is to have.
  SandboxRecord after_;
  /// Set once the old VM has been paused.
  std::shared_ptr<void> lifted_;
  bool committed_ = false;
};

}  // namespace

Result<SandboxRecord> resume(Service& service, const SandboxId& id, const RevertOptions& options) {
  Held held = TRY(hold(service, id, {State::parked, State::lost}));
  TRY(store_lost_disk(service, held));
  if (held.record.parked_in.text.empty()) {
    const std::string& node = held.record.details.node;
    return fail(Fault::conflict,
                "sandbox {} is lost, and {}; it can be rolled back to a checkpoint", id,
                service.node && node != service.node->traits.name
                    ? fmt::format("its disk is on node {}, which has not stored it yet", node)
                    : "its disk was not kept");
  }
  const SnapshotRecord park = TRY(catalog::get_snapshot(service.database(), held.record.parked_in));
  return Switch(service, held, park, options).run("resume");
}

Result<SandboxRecord> rollback(Service& service, const SandboxId& id, const SnapshotId& checkpoint,
                               const RevertOptions& options) {
  Held held = TRY(hold(service, id, {State::running, State::parked, State::lost}));
  const SnapshotRecord target = TRY(catalog::get_snapshot(service.database(), checkpoint));
  if (target.tenant != held.record.tenant) return checkpoint.missing();
  // Another sandbox's snapshot holds that one's host name, IDs and keys.
  if (target.occasion != catalog::Occasion::checkpoint || target.source != id) {
    return fail(Fault::conflict,
                "snapshot {} is not a checkpoint of sandbox {}; create a sandbox from it instead",
                checkpoint, id);
  }
  return Switch(service, held, target, options).run("rollback");
}

Result<SandboxRecord> finish_switch(Service& service, const SandboxId& id,
                                    const std::string& reason) {
  service.sweep_due = true;
  const auto finish = [&service, id, reason](SandboxRecord& record) {
    if (const auto lease = record.details.lease_ms; lease && !record.expires)
      record.expires = wall_clock_ms() + *lease;
    record.parked_in = {};
    record.details.reason = reason;
    return catalog::leave_places(service.database(), id, record.snapshot);
  };
  TRY(catch_up(service, id, [&service, id, finish] {
    return catalog::amend_sandbox(service.database(), id, finish).map([](const SandboxRecord&) {});
  }));
  return catalog::insist([&] { return catalog::get_sandbox(service.database(), id); });
}

}  // namespace unclone::service
