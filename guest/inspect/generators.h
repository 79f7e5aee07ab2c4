// What is known of the generators in one process: what a restore writes, and what it cannot reach.
#pragma once

#include <sys/types.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace unclone::inspect {

struct Range {
  std::uint64_t address = 0;
  std::uint64_t size = 0;
  /// With random bytes, and otherwise with zeros.
  bool refill = false;
  bool fresh_only = false;
  /// A second address that gets the same bytes, or 0.
  std::uint64_t witness = 0;
  /// Turns those bytes into a valid state, for a generator to which not all bytes are one.
  std::function<void(std::span<char>)> shape;
};

/// A generator that no restore renews.
struct Gap {
  std::string why;
  /// Keys or tokens come from it.
  bool is_cryptographic = false;

  bool operator==(const Gap&) const = default;
};

/// One instruction that has asked the system for random bytes of one size.
struct Draw {
  /// The path of the program or library that has the instruction.
  std::string module;
  /// Rounded down to a power of two, and to 64. It is 0 for opening /dev/urandom.
  std::uint32_t size = 0;
  std::uint32_t count = 0;
  /// The most draws that one thread has made in a row.
  std::uint32_t longest_run = 0;
  /// Those of getrandom.
  std::uint32_t flags = 0;
};

/// A thread that was frozen in the middle of a generator's work, with its state in registers. The
/// agent lets it run on, for a bounded time, and then looks again. Only the last look counts, so a
/// finder also notes the gap that there is if the thread never gets any further.
struct Busy {
  /// The others are held meanwhile. 0 if it could be any.
  pid_t thread = 0;
  /// Asked each time that the thread has run and is frozen again. It may outlive the finder's
  /// arguments. Without it, the thread runs once.
  std::function<bool()> is_over;
  /// If not 0, any address that stands for the generator. Once `is_over` has said yes, the thread
  /// is not waited for again, even if it still looks busy.
  std::uint64_t generator = 0;
};

struct Generators {
  void note_gap(std::string why) { add({std::move(why), false}); }
  void note_cryptographic_gap(std::string why) { add({std::move(why), true}); }
  /// Whatever this module has drawn is renewed, or has been noted as a gap.
  void account_for(std::string_view module) {
    std::erase_if(draws, [&](const Draw& draw) { return draw.module == module; });
  }

  std::vector<Range> ranges;
  /// The runtimes that are seen to, such as "python". "program" is the whole process.
  std::set<std::string, std::less<>> covered;
  std::vector<Gap> gaps;
  /// Those that nothing accounts for.
  std::vector<Draw> draws;
  /// The same before any was accounted for, as a hook accounts for a whole module at once.
  std::vector<Draw> all_draws;
  std::vector<Busy> busy;
  bool has_hooks = false;
  /// The hooks are in the process, or a finder knows its runtime without them.
  bool is_visible = false;

 private:
  void add(Gap gap) {
    if (std::ranges::find(gaps, gap) == gaps.end()) gaps.push_back(std::move(gap));
  }
};

}  // namespace unclone::inspect
