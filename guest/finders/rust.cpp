// The thread generator of Rust's crate rand, in programs and in libraries such as Python's wheels
// and Node's addons. A thread-local variable points to it.
#include <sys/syscall.h>

#include "base/bytes.h"
#include "base/deadline.h"
#include "finders/finders.h"
#include "finders/rust_generator.h"
#include "finders/rust_program.h"
#include "inspect/remembered.h"
#include "inspect/thread_variables.h"
#include "inspect/threads.h"

namespace unclone::finders {
namespace rust {
namespace {

using inspect::Draw;
using inspect::MemoryReader;
using inspect::Module;
using inspect::Standstill;
using inspect::value_in;
using Kind = RustGenerator::Kind;

constexpr int kOldestKnown = 8;
constexpr int kNewestKnown = 10;
constexpr std::uint32_t kSeedSize = 32;
/// No optimised refill, and no thread's way to its first draw, takes this long, even under
/// emulation.
constexpr auto kLongerThanAnyRefill = 20ms;

/// Whether it could be on its way to a seed, or from one to a generator.
bool is_awake(const Standstill& standstill) {
  constexpr std::array<long, 6> kOnTheWay = {-1,         SYS_getrandom, SYS_mmap,
                                             SYS_munmap, SYS_mprotect,  SYS_brk};
  return std::ranges::count(kOnTheWay, standstill.call) > 0;
}

/// Optimised code has the key in vector registers, and is never far from adding two of them.
bool is_among_vector_sums(const MemoryReader& read, std::uint64_t instruction) {
  constexpr std::uint64_t kReach = 320;
  const std::string code = read(instruction - kReach, 2 * kReach).value_or("");
  for (std::size_t at = 4; at + 1 < code.size(); ++at) {
    // paddd, in the encodings of SSE, AVX and AVX-512.
    if (code[at] != '\xfe' || (code[at + 1] & 0xc0) != 0xc0) continue;
    if (code[at - 1] == '\x0f' || code[at - 2] == '\xc5' || code[at - 3] == '\xc4' ||
        code[at - 4] == '\x62') {
      return true;
    }
  }
  return false;
}

/// Other code has it on the stack.
bool has_key_on_stack(const MemoryReader& read, std::uint64_t stack,
                      const inspect::ChaChaKey& key) {
  constexpr std::uint64_t kPage = 4096;
  std::string top = read(stack, kPage - (stack % kPage)).value_or("");
  for (int pages = 0; pages < 4; ++pages) top += read(stack + top.size(), kPage).value_or("");
  return top.find(bytes_of(key).substr(0, 16)) != std::string::npos;
}

/// A generator can prove itself while its thread is about to overwrite it from an older copy: with
/// a seed that it has just drawn, or, since 0.10, with a block of which memory shows no sign yet.
bool may_be_at_work(const MemoryReader& read, const Standstill& standstill,
                    const RustGenerator& generator) {
  if (!generator.is_proven) return true;
  if (!is_awake(standstill)) return false;
  return generator.is_at_reseed || standstill.call == SYS_getrandom ||
         is_among_vector_sums(read, standstill.instruction) ||
         (generator.kind == Kind::plain && has_key_on_stack(read, standstill.stack, generator.key));
}

/// True once the thread has run for long enough to finish whatever it was doing. Time alone would
/// not do, as it also passes while the whole machine waits for its host.
auto has_run_on(pid_t thread) {
  constexpr int kFewestTurns = 8;
  return [thread, start = inspect::time_run_by(thread), turns = 0](int times = 1) mutable {
    return ++turns >= times * kFewestTurns &&
           inspect::time_run_by(thread) - start > times * kLongerThanAnyRefill;
  };
}

/// A generator that does not change while its thread runs is at rest, whatever it looks like.
inspect::Busy wait_for_generator(const MemoryReader& read, pid_t thread,
                                 const RustGenerator& generator) {
  // The counts of the `Rc`, and what follows the generator, change by themselves.
  const auto summary = [](const RustGenerator& seen) {
    return std::hash<std::string_view>()(bytes_of(seen.key)) + seen.counter;
  };
  auto is_over = [read, thread, summary, address = generator.address, last = summary(generator),
                  has_run = std::optional(has_run_on(thread))]() mutable {
    const std::optional<RustGenerator> now = RustGenerator::read(read, address);
    const std::optional<Standstill> standstill = inspect::standstill_of(thread);
    if (!now || !standstill || !may_be_at_work(read, *standstill, *now)) return true;
    if (std::exchange(last, summary(*now)) != last) has_run.emplace(has_run_on(thread));
    // With such signs, allow for code that is not optimised, which takes far longer.
    const bool seems_at_work =
        is_awake(*standstill) &&
        (!now->is_proven || has_key_on_stack(read, standstill->stack, now->key));
    return (*has_run)(seems_at_work ? 16 : 1);
  };
  return {thread, std::move(is_over), generator.address};
}

/// It may have drawn the seed for a generator that no variable points to yet.
bool may_be_making_one(pid_t thread, const Standstill& standstill) {
  return is_awake(standstill) &&
         (standstill.call != -1 || inspect::time_run_by(thread) < kLongerThanAnyRefill);
}

inspect::Busy wait_for_first_draw(pid_t thread, const Module& module) {
  auto is_over = [thread, has_run = has_run_on(thread)]() mutable {
    const std::optional<Standstill> standstill = inspect::standstill_of(thread);
    return !standstill || !may_be_making_one(thread, *standstill) || has_run();
  };
  return {thread, std::move(is_over), module.first.start};
}

/// The search in one program or library.
class Search {
 public:
  Search(const FrozenProcess& process, const Module& module, RustProgram& program,
         Generators& generators)
      : process_(&process), module_(&module), program_(&program), generators_(&generators) {
    for (const RustProgram::Rand& copy : program.rands) versions_.insert(copy.version);
  }

  /// A generator of the plain kind always takes a pass over the code.
  void learn_ahead() {
    if (most_of(Kind::plain) == 0 || program_->variables_of_rand) return;
    std::set<std::uint64_t> variables = find_variables_of_rand(process_->read, *module_, *program_);
    // There are none before the loader has relocated the module.
    if (!variables.empty() && inspect::stayed_readable(*process_, *module_))
      program_->variables_of_rand = std::move(variables);
  }

  /// Returns how many generators will be renewed.
  std::size_t run() {
    if (versions_.empty()) return 0;
    if (*versions_.rbegin() > kNewestKnown && may_have_been_seeded()) note_gap("is too new");
    const auto variables = inspect::ThreadVariables::of(*process_, *module_);
    if (!variables) {
      if (may_have_been_seeded()) note_gap("cannot be found");
      return 0;
    }
    for (const pid_t thread : inspect::threads_of(process_->pid)) look_at(thread, *variables);
    const std::set<std::uint64_t> proven = choose_variables();
    std::size_t count = 0;
    for (const Thread& thread : threads_) count += add(thread, proven);
    return count;
  }

 private:
  struct Thread {
    pid_t id = 0;
    Standstill standstill;
    /// By the offset of the variable that points to it.
    std::map<std::uint64_t, RustGenerator> candidates;
  };

  void note_gap(std::string_view why) {
    generators_->note_cryptographic_gap(fmt::format("the thread generator of Rust's rand in {} {}",
                                                    inspect::file_name_of(module_->first.name),
                                                    why));
  }

  bool may_have_been_seeded() const {
    return !generators_->has_hooks ||
           std::ranges::any_of(generators_->all_draws, [&](const Draw& draw) {
             return draw.module == module_->first.name && draw.size == kSeedSize;
           });
  }

  /// How many variables can point to a generator of this kind.
  std::size_t most_of(Kind kind) const {
    if (kind == Kind::plain) return versions_.count(0) + versions_.count(kNewestKnown);
    return versions_.count(0) + versions_.count(8) + versions_.count(9);
  }

  void look_at(pid_t id, const inspect::ThreadVariables& variables) {
    constexpr std::size_t kMostPointers = 256;
    Thread thread{id, inspect::standstill_of(id).value_or(Standstill{})};
    const std::optional<std::uint64_t> pointer = inspect::thread_pointer_of(id, process_->read);
    if (!pointer) {
      if (!may_have_been_seeded()) return;
      generators_->busy.push_back({id});
      return note_gap("cannot be found in one of its threads");
    }
    const std::string block = variables.read(*pointer);
    std::size_t pointers = 0;
    for (std::size_t at = 0; at < block.size() && pointers < kMostPointers; at += 8) {
      const auto word = value_in<std::uint64_t>(block, at);
      // Before 0.8 the generator lay in the variable itself, with the bytes between two seeds.
      if ((word == 64 << 10 || word == 32 << 20) && has_old_version() && may_have_been_seeded())
        note_gap("is older than 0.8");
      // Beside the pointer is the variable's state. Beside a Vec's or a slice's is a size.
      const bool has_state = value_in<std::uint64_t>(block, at - 8) == 1 ||
                             value_in<std::uint64_t>(block, at + 8) <= 2;
      if (!has_state || word % 8 != 0 || !is_own_memory(process_->map, word, 1)) continue;
      ++pointers;
      std::optional<RustGenerator> generator = RustGenerator::read(process_->read, word);
      if (generator && most_of(generator->kind) > 0)
        thread.candidates.emplace(at, *std::move(generator));
    }
    threads_.push_back(std::move(thread));
  }

  bool has_old_version() const {
    const auto oldest = versions_.upper_bound(0);
    return oldest != versions_.end() && *oldest < kOldestKnown;
  }

  /// A variable's state lies in the word before or after its value.
  bool is_used_by_rand(std::uint64_t variable) {
    if (!program_->variables_of_rand)
      program_->variables_of_rand = find_variables_of_rand(process_->read, *module_, *program_);
    const std::set<std::uint64_t>& used = *program_->variables_of_rand;
    return used.contains(variable) ||
           (used.contains(variable - 8) && !used.contains(variable - 16));
  }

  /// Those that are rand's own. The program may keep a seeded generator, or a copy, in another.
  std::set<std::uint64_t> choose_variables() {
    std::set<std::uint64_t> chosen;
    bool has_doubts = false;
    for (const Kind kind : {Kind::reseeding, Kind::plain}) {
      std::set<std::uint64_t> variables;
      bool is_any_proven = false;
      for (const Thread& thread : threads_) {
        for (const auto& [variable, generator] : thread.candidates) {
          if (generator.kind != kind) continue;
          variables.insert(variable);
          is_any_proven |= generator.is_proven;
        }
      }
      // One that seeds itself again from the system has no sequence of the program's choice.
      if (kind == Kind::plain || variables.size() > 1 || !is_any_proven) {
        const auto is_foreign = [&](std::uint64_t variable) { return !is_used_by_rand(variable); };
        has_doubts |= std::erase_if(variables, is_foreign) > 0 && variables.empty();
      }
      if (variables.size() > most_of(kind)) {
        has_doubts = true;
      } else {
        chosen.merge(variables);
      }
    }
    if (has_doubts && chosen.size() < versions_.size() && may_have_been_seeded())
      note_gap("cannot be told from other data");
    return chosen;
  }

  std::size_t add(const Thread& thread, const std::set<std::uint64_t>& variables) {
    std::size_t count = 0;
    for (const auto& [variable, generator] : thread.candidates) {
      if (!variables.contains(variable)) continue;
      ++count;
      if (may_be_at_work(process_->read, thread.standstill, generator))
        generators_->busy.push_back(wait_for_generator(process_->read, thread.id, generator));
      inspect::Range range = generator.renewal();
      if (generator.is_proven && is_own_memory(process_->map, range.address, range.size)) {
        generators_->ranges.push_back(std::move(range));
      } else {
        note_gap("does not prove itself");
      }
    }
    if (count < versions_.size() && may_be_making_one(thread.id, thread.standstill))
      generators_->busy.push_back(wait_for_first_draw(thread.id, *module_));
    return count;
  }

  const FrozenProcess* process_;
  const Module* module_;
  RustProgram* program_;
  Generators* generators_;
  std::set<int> versions_;
  std::vector<Thread> threads_;
};

/// All of a module's seeds are drawn by one instruction, so only their number says whose they were.
/// A few more than there are generators may be those of another. Many more are the generators' own,
/// taken after each 64 KiB or by threads that have ended, unless the module can seed another.
void account_for_draws(std::string_view module, const RustProgram& program, std::size_t renewed,
                       std::vector<Draw>& draws) {
  constexpr std::size_t kAFew = 3;
  constexpr std::uint32_t kHashKeysSize = 16;
  constexpr std::uint32_t kAhashKeysSize = 64;
  std::size_t seeds = 0;
  for (const Draw& draw : draws) {
    if (draw.module == module && draw.size == kSeedSize && draw.flags == 0) seeds += draw.count;
  }
  const bool are_all_renewed =
      seeds <= renewed || (renewed > 0 && seeds > renewed + kAFew && !program.seeds_from_system);
  std::erase_if(draws, [&](const Draw& draw) {
    if (draw.module != module) return false;
    if (draw.size == kAhashKeysSize) return program.has_ahash && draw.count == 1;
    if (draw.flags == 0) return draw.size == kSeedSize && are_all_renewed;
    // Crates pass no flags. HashMap does for its keys, and this allocator for those of its lists.
    return draw.size == kHashKeysSize || (draw.size == kSeedSize && program.has_mimalloc);
  });
}

}  // namespace
}  // namespace rust

void find_rust(const FrozenProcess& process, Generators& generators) {
  for (const inspect::Module& module : process.modules) {
    if (module.segment(PT_TLS) == nullptr) continue;
    std::optional<RustProgram>& program = inspect::remembered(
        process, module, [&] { return read_rust_program(process.open_file(module.first)); });
    if (!program) continue;
    rust::Search search(process, module, *program, generators);
    if (process.still_runs) {
      search.learn_ahead();
      continue;
    }
    const std::size_t renewed = search.run();
    rust::account_for_draws(module.first.name, *program, renewed, generators.draws);
    // No hook gets into a static program, and this one has nothing for a hook to see.
    if (program->has_only_known_crates && !program->seeds_from_system &&
        process.modules.size() == 1 && module.segment(PT_INTERP) == nullptr) {
      generators.is_visible = true;
    }
  }
}

}  // namespace unclone::finders
