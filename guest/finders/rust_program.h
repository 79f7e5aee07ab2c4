// What a Rust program or library shows of the crate rand, even when stripped: the messages of its
// panics, and the code that raises them. Any user may have written it.
#pragma once

#include <set>

#include "inspect/modules.h"

namespace unclone::finders {

struct RustProgram {
  struct Rand {
    /// 9 for 0.9.x, 100 for 1.x, and 0 where the path of its source does not say.
    int version = 0;
    /// Where that path ends, by the addresses in the file.
    std::uint64_t path_end = 0;
  };

  /// The copies of rand whose thread generator is linked.
  std::vector<Rand> rands;
  /// It can seed a generator of its own from the system.
  bool seeds_from_system = false;
  /// It shows no crate but rand's and the standard library's, and no other use of /dev/urandom.
  bool has_only_known_crates = false;
  /// These draw keys for their own tables and lists.
  bool has_ahash = false;
  bool has_mimalloc = false;
  /// Filled when first needed, as it takes a pass over all the code.
  std::optional<std::set<std::uint64_t>> variables_of_rand;
};

/// Nothing if the module is not written in Rust. `file` reads its file.
std::optional<RustProgram> read_rust_program(const inspect::MemoryReader& file);

/// The offsets of the thread-local variables that the code beside rand's panics uses.
std::set<std::uint64_t> find_variables_of_rand(const inspect::MemoryReader& read,
                                               const inspect::Module& module,
                                               const RustProgram& program);

}  // namespace unclone::finders
