// The machine under audit: a capture of a sandbox with the probes warm in it.
#pragma once

#include "audit/mode.h"
#include "audit/panel.h"

namespace unclone::audit {

class Subject {
 public:
  /// `users_probes` must outlive it.
  static Result<Subject> prepare(vm::Factory& vms, const snapshots::Snapshot& template_snapshot,
                                 sandbox::Workload captured,
                                 std::span<const image::Family> families,
                                 std::span<const Probe> users_probes);

  /// Restores one clone in the given mode, and asks it every probe. Any thread may call this.
  Result<Readings> examine(vm::Factory& vms, const Mode& mode) const;

  /// Restores one clone, and captures that in turn. It runs on, and gives `parent` its readings.
  Result<Subject> fork(vm::Factory& vms, const Mode& mode, Readings& parent) const;

  /// Adds the families' processes that the capture named.
  void add_uncovered(std::vector<wire::Uncovered>& known) const;

 private:
  Result<void> capture(vm::Factory& vms, vm::Guest& guest, sandbox::Workload workload);
  Result<bool> shows_shared_generator(vm::Factory& vms) const;
  Readings read_kernel(const vm::Guest& guest, Panel& panel) const;
  Readings read_all(const vm::Guest& guest) const;

  Panel panel_;
  std::span<const Probe> users_probes_;
  /// By which the drawer's counter is found in the guest's memory.
  std::string tag_;
  snapshots::Snapshot snapshot_;
  /// The number of the first draw that began after the capture.
  std::uint64_t first_draw_ = 0;
};

}  // namespace unclone::audit
