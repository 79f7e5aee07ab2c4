// What the table of functions in a Go program says. Stripping leaves that table, as the runtime
// needs it. Any user may have written it.
#pragma once

#include "inspect/modules.h"

namespace unclone::finders {

/// The places are candidates, taken from the code that uses them. Addresses are those in the file.
struct GoProgram {
  /// It is of Go 1.22 or later, and its functions have their names.
  bool has_chacha = false;
  /// It has a table, in a form that is known.
  bool is_understood = false;
  /// It calls C other than for the standard library.
  bool has_foreign_code = false;
  /// What it links that no restore renews.
  std::vector<std::string> gaps;

  /// `runtime.allm`, and where in an `m` the next one is named.
  std::vector<std::uint64_t> thread_lists;
  std::vector<std::uint32_t> link_offsets;
  /// Where in an `m` its generator is.
  std::vector<std::uint32_t> state_offsets;
  /// The generator that seeds new threads, and the lock that is held while it does.
  std::vector<std::uint64_t> global_states;
  std::uint64_t scheduler_lock = 0;
};

GoProgram read_go_program(const inspect::MemoryReader& read, const inspect::Module& module);

}  // namespace unclone::finders
