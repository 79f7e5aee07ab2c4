// Go's math/rand and math/rand/v2. Unseeded, both draw from the runtime, which has a ChaCha8 in the
// `m` of each thread, and one more that seeds new threads.
//
// A state is written only if the runtime's own list leads to it, and its buffer is what its key
// gives. That is not so while a thread refills the buffer, which is how such a thread is told.
#include <map>

#include "finders/finders.h"
#include "finders/go_program.h"
#include "inspect/chacha.h"
#include "inspect/program_file.h"
#include "inspect/remembered.h"
#include "inspect/threads.h"

namespace unclone::finders {
namespace go {
namespace {

using inspect::MemoryReader;
using inspect::read_value;

/// `chacha8rand.State`. The position stays as it is, so a draw that is under way can finish.
struct State {
  struct Secret {
    std::array<std::uint32_t, 64> buffer;
    inspect::ChaChaKey key;
  } secret;
  std::uint32_t position;
  std::uint32_t size;
  std::uint32_t counter;
};

/// Four blocks, interleaved word by word. Of the input, only the key is added back.
std::array<std::uint32_t, 64> buffer_of(const inspect::ChaChaKey& key, std::uint32_t counter) {
  std::array<std::uint32_t, 64> buffer{};
  for (std::size_t block = 0; block < 4; ++block) {
    const inspect::ChaChaBlock input = inspect::chacha_input(key, counter + block);
    const inspect::ChaChaBlock output = inspect::chacha_block(input, 8);
    for (std::size_t word = 0; word < output.size(); ++word)
      buffer[(4 * word) + block] = output[word] - (word >= 4 && word < 12 ? 0 : input[word]);
  }
  return buffer;
}

std::optional<State> proven_state(const MemoryReader& read, std::uint64_t address) {
  const std::optional<State> state = read_value<State>(read, address);
  if (state && state->counter <= 12 && state->position <= 32 &&
      state->secret.buffer == buffer_of(state->secret.key, state->counter)) {
    return state;
  }
  return std::nullopt;
}

bool add_if_proven(const FrozenProcess& process, std::uint64_t address, Generators& generators) {
  const std::optional<State> state = proven_state(process.read, address);
  if (!state || !is_own_memory(process.map, address, sizeof(State))) return false;
  const auto shape = [counter = state->counter](std::span<char> bytes) {
    auto secret = inspect::value_in<State::Secret>({bytes.data(), bytes.size()}, 0);
    secret.buffer = buffer_of(secret.key, counter);
    std::memcpy(bytes.data(), &secret, sizeof secret);
  };
  generators.ranges.push_back({.address = address,
                               .size = sizeof(State::Secret),
                               .refill = true,
                               .fresh_only = true,
                               .shape = shape});
  return true;
}

/// An `m` starts with its scheduler's goroutine, which points back to it. A new one is listed
/// before it has either.
bool is_m(const MemoryReader& read, std::uint64_t address, bool may_be_new) {
  constexpr std::uint64_t kOwnerInGoroutine = 0x30;
  const std::optional<std::uint64_t> goroutine = read_value<std::uint64_t>(read, address);
  if (!goroutine) return false;
  if (*goroutine == 0) return may_be_new;
  const auto owner = read_value<std::uint64_t>(read, *goroutine + kOwnerInGoroutine);
  return owner == address || (may_be_new && owner == 0U);
}

/// Nothing unless it is a list of `m` that ends with the first thread's, which is a variable.
std::vector<std::uint64_t> follow(const MemoryReader& read, const inspect::Module& module,
                                  std::uint64_t m, std::uint32_t link) {
  constexpr std::size_t kMostThreads = 20'000;
  std::vector<std::uint64_t> list;
  std::set<std::uint64_t> seen;
  for (; m != 0; m = read_value<std::uint64_t>(read, m + link).value_or(0)) {
    if (list.size() == kMostThreads || !seen.insert(m).second || !is_m(read, m, true)) return {};
    list.push_back(m);
  }
  if (list.empty() || !module.holds(list.back(), PF_W) || !is_m(read, list.back(), false))
    return {};
  return list;
}

/// Other fields link some of them, so the longest list is the one.
std::vector<std::uint64_t> all_ms(const MemoryReader& read, const inspect::Module& module,
                                  const GoProgram& program) {
  std::vector<std::uint64_t> longest;
  for (const std::uint64_t variable : program.thread_lists) {
    const std::uint64_t head = read_value<std::uint64_t>(read, module.bias + variable).value_or(0);
    for (const std::uint32_t link : program.link_offsets) {
      std::vector<std::uint64_t> list = follow(read, module, head, link);
      if (list.size() > longest.size()) longest = std::move(list);
    }
  }
  return longest;
}

/// If the file cannot be read, the note with Go's ID of the build tells, which is in the first
/// page.
bool is_go(const FrozenProcess& process, const inspect::Module& module) {
  constexpr std::string_view kNote("\4\0\0\0Go\0\0", 8);
  const MemoryReader file = process.open_file(module.first);
  if (file(0, 1)) return inspect::ProgramFile(file).has(".go.buildinfo");
  return process.read(module.first.start, 4096).value_or("").find(kNote) != std::string::npos;
}

/// Finds the thread of an `m` by its field `procid`, which has moved by a word between releases.
class ThreadIds {
 public:
  explicit ThreadIds(const FrozenProcess& process) : process_(&process) {}

  pid_t thread_of(std::uint64_t m) {
    if (by_own_id_.empty()) {
      for (const pid_t thread : inspect::threads_of(process_->pid))
        by_own_id_[inspect::own_id_of(thread)] = thread;
    }
    for (const std::uint64_t offset : {0x40, 0x48}) {
      const auto found =
          by_own_id_.find(read_value<std::uint64_t>(process_->read, m + offset).value_or(0));
      if (found != by_own_id_.end()) return found->second;
    }
    return 0;
  }

 private:
  const FrozenProcess* process_;
  std::map<std::uint64_t, pid_t> by_own_id_;
};

/// False if they cannot be found.
bool add_threads(const FrozenProcess& process, const inspect::Module& module,
                 const GoProgram& program, Generators& generators) {
  const std::vector<std::uint64_t> ms = all_ms(process.read, module, program);
  const auto offset = std::ranges::find_if(program.state_offsets, [&](std::uint32_t candidate) {
    // The thread that watches the others hardly ever draws, so one is nearly always at rest.
    return std::ranges::any_of(ms.rbegin(), ms.rend(), [&](std::uint64_t m) {
      return proven_state(process.read, m + candidate).has_value();
    });
  });
  if (offset == program.state_offsets.end()) {
    generators.busy.emplace_back();  // The runtime is still starting.
    return false;
  }
  ThreadIds ids(process);
  for (const std::uint64_t m : ms) {
    const std::uint64_t address = m + *offset;
    if (add_if_proven(process, address, generators)) continue;
    generators.note_gap("a thread of it stands in the middle of a draw");
    generators.busy.push_back({ids.thread_of(m),
                               [read = process.read, address] {
                                 return proven_state(read, address) || !read(address, 1);
                               },
                               address});
  }
  return true;
}

/// A new thread's generator is seeded, and only then listed, under the scheduler's lock.
bool add_global(const FrozenProcess& process, const inspect::Module& module,
                const GoProgram& program, Generators& generators) {
  const auto is_unlocked = [read = process.read, lock = module.bias + program.scheduler_lock] {
    return read_value<std::uint8_t>(read, lock).value_or(0) == 0;
  };
  if (program.scheduler_lock != 0 && !is_unlocked()) generators.busy.push_back({0, is_unlocked});
  return std::ranges::any_of(program.global_states, [&](std::uint64_t variable) {
    return add_if_proven(process, module.bias + variable, generators);
  });
}

}  // namespace
}  // namespace go

void find_go(const FrozenProcess& process, Generators& generators) {
  for (const inspect::Module& module : process.modules) {
    // The runtime's own variables take more, which spares nearly all other files a look.
    constexpr std::uint64_t kFewestZeros = 64 << 10;
    const auto has_room = [](const Elf64_Phdr& segment) {
      return segment.p_type == PT_LOAD && segment.p_memsz - segment.p_filesz > kFewestZeros;
    };
    if (std::ranges::none_of(module.segments, has_room)) continue;
    const std::optional<GoProgram>& program = inspect::remembered(
        process, module,
        [&]() -> std::optional<GoProgram> {
          if (!go::is_go(process, module)) return std::nullopt;
          return read_go_program(process.read, module);
        },
        // The loader may not have relocated its tables yet.
        [&](const auto& seen) { return !process.still_runs || !seen || seen->is_understood; });
    if (!program || process.still_runs) continue;

    for (const std::string& gap : program->gaps) generators.note_gap(gap);
    bool is_renewed = program->is_understood;
    if (program->has_chacha) {
      const bool has_threads = go::add_threads(process, module, *program, generators);
      is_renewed = go::add_global(process, module, *program, generators) && has_threads;
    }
    if (!is_renewed) {
      generators.note_gap(fmt::format("Go's generators cannot be found in {}",
                                      inspect::file_name_of(module.first.name)));
    }
    // A library's host, or C beside the Go, may have generators that only the hooks would see.
    if (program->is_understood && !program->has_foreign_code && module.is_program) {
      generators.is_visible = true;
    }
  }
}

}  // namespace unclone::finders
