// The machine under audit: a sandbox of a template with the probes warm in it, and its captures.
#pragma once

#include "audit/mode.h"
#include "audit/probe_program.h"

namespace unclone::audit {

class Subject {
 public:
  static Result<Subject> prepare(sandbox::Host& host, const sandbox::Snapshot& template_snapshot);

  /// Restores one clone in the given mode, and asks it every probe. Any thread may call this.
  Result<Readings> examine(sandbox::Host& host, const Mode& mode) const;

 private:
  struct Programs {
    ProbeProgram native;
    ProbeProgram python;
    ProbeProgram node;
  };
  struct Capture {
    sandbox::Snapshot snapshot;
    /// The number of the first draw that began after the capture.
    std::uint64_t first_draw = 0;
  };

  static Result<Programs> start_programs(const sandbox::Guest& guest);
  Result<void> capture_both(sandbox::Host& host, sandbox::Guest& guest);
  Result<bool> shows_shared_generator(sandbox::Host& host) const;
  Readings read_kernel(const sandbox::Guest& guest, sandbox::Workload captured,
                       Programs& programs) const;

  Programs programs_;
  std::map<sandbox::Workload, Capture> captures_;
};

}  // namespace unclone::audit
