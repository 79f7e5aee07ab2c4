#include "service/steps/recorder.h"

#include "catalog/descendant_slots.h"

namespace unclone::service {

void Recorder::end_vm(const SandboxId& id, const Error& cause) const {
  if (std::optional<WorkFolder> folder = instances.replace(id, nullptr, cause))
    leftovers.add(id, {*std::move(folder)});
}

Result<void> Recorder::mark_lost(const SandboxId& id, const std::string& reason) const {
  if (const std::shared_ptr<Instance> instance = instances.find(id))
    best_effort(instance->guest().vm->set_stopped(true));
  const Result<void> marked = pending_writes.attempt(id, [this, id, reason]() -> Result<void> {
    const SandboxRecord lost = TRY(catalog::mark_lost(database, id, reason));
    end_vm(id, wrong_state(lost).value());
    events.tell_state(lost, "lost: " + reason, false);
    return {};
  });
  if (!marked && marked.error().fault == Fault::no_space) end_vm(id, {Fault::guest, reason});
  return marked;
}

Result<void> Recorder::note_vm_gone(const SandboxRecord& record, const std::string& reason) const {
  if (record.parked_in.text.empty()) return mark_lost(record.id, reason);
  return pending_writes.catch_up(record.id, [this, id = record.id] {
    return without_value(catalog::return_to_park(database, id));
  });
}

void Recorder::discard_unstarted(const SandboxId& id) const {
  best_effort(
      pending_writes.catch_up(id, [this, id] { return catalog::remove_sandbox(database, id); }));
}

Result<SandboxRecord> Recorder::finish_switch(const SandboxId& id, const std::string& reason,
                                              bool same_history) const {
  if (!same_history) sweep_due = true;
  const auto finish = [this, id, reason, same_history](SandboxRecord& record) {
    if (const auto ttl = record.details.resume_ttl_ms; ttl && !record.expires)
      record.expires = wall_clock_ms() + *ttl;
    record.parked_in = {};
    record.details.reason = reason;
    if (same_history) return Result<void>();
    return catalog::release_descendant_slots(database, id, record.snapshot);
  };
  TRY(pending_writes.catch_up(id, [this, id, finish] {
    return without_value(catalog::amend_sandbox(database, id, finish));
  }));
  return catalog::retry_until_available([&] { return catalog::get_sandbox(database, id); });
}

}  // namespace unclone::service
