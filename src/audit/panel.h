// The programs and servers that answer the probes in a guest.
#pragma once

#include <optional>

#include "audit/probe_program.h"
#include "vm/guest.h"

namespace unclone::audit {

/// A value, like the programs in it.
class Panel {
 public:
  /// Each has drawn from every generator by the time that this returns. Without `hooks`, the guest
  /// is left as other stacks would have it. A family whose runtime it lacks gives no readings.
  static Result<Panel> start(vm::Guest& guest, bool hooks, std::span<const image::Family> families);

  ProbeProgram& native() { return native_; }

  /// All but the probes of the kernel's generator and of the clock, which cannot wait for these.
  Readings ask_programs(const vm::Guest& guest);

 private:
  ProbeProgram native_;
  std::vector<ProbeProgram> runtimes_;
  std::vector<ProbeProgram> families_;
};

/// Whether it is one of the panel's own, which are named as they keep keys on purpose.
bool is_in_every_audit(const wire::Uncovered& process);

/// The reading is a digest of the command's output, which may be a secret.
Result<std::string> run_users_probe(const vm::Guest& guest, const Probe& probe);

}  // namespace unclone::audit
