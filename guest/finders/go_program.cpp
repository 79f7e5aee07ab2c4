#include "finders/go_program.h"

#include <algorithm>
#include <array>

#include <fmt/format.h>

namespace unclone::finders {
namespace go {
namespace {

using inspect::MemoryReader;
using inspect::Module;
using inspect::value_in;

/// A function that is linked only into programs that keep such a value. Those that were inlined
/// have names too.
struct Keeper {
  std::string_view function;
  std::string_view what;
};

constexpr auto kKeepers = std::to_array<Keeper>({
    {"crypto/tls.(*Config).ticketKeys", "the keys of session tickets, if it has served TLS"},
    {"github.com/bwmarrin/snowflake.(*Node).Generate", "the node number of snowflake's IDs"},
    {"github.com/globalsign/mgo/bson.NewObjectId", "the machine and counter of mgo's ObjectId"},
    {"github.com/gofrs/uuid.(*Gen).getClockSequence", "the clock sequence of gofrs/uuid"},
    {"github.com/gofrs/uuid/v5.(*Gen).getClockSequence", "the clock sequence of gofrs/uuid"},
    {"github.com/google/uuid.EnableRandPool", "the pool of google/uuid"},
    {"github.com/google/uuid.setClockSequence", "the clock sequence of google/uuid's v1 and v6"},
    {"github.com/jaevor/go-nanoid.", "the pool of go-nanoid"},
    {"github.com/nats-io/nuid.(*NUID).Next", "the prefix and counter of nuid"},
    {"github.com/oklog/ulid.Monotonic", "the entropy of oklog/ulid"},
    {"github.com/oklog/ulid/v2.Monotonic", "the entropy of oklog/ulid"},
    {"github.com/rs/xid.NewWithTime", "the machine and counter of rs/xid"},
    // Its default is crypto/rand.
    {"github.com/segmentio/ksuid.SetRand", "the generator that ksuid was given"},
    {"github.com/sony/sonyflake.(*Sonyflake).NextID", "the machine of sonyflake's IDs"},
    {"go.mongodb.org/mongo-driver/bson/primitive.NewObjectIDFromTimestamp",
     "the random value and counter of mongo-driver's ObjectID"},
    {"go.mongodb.org/mongo-driver/v2/bson.NewObjectIDFromTimestamp",
     "the random value and counter of mongo-driver's ObjectID"},
    {"gopkg.in/mgo%2ev2/bson.NewObjectId", "the machine and counter of mgo's ObjectId"},
    {"lukechampine.com/frand.", "the generator of frand"},
});
static_assert(std::ranges::is_sorted(kKeepers, {}, &Keeper::function));

struct Slice {
  std::uint64_t address;
  std::uint64_t size;
  std::uint64_t capacity;
};

/// How `runtime.moduledata` starts, since Go 1.18.
struct Tables {
  std::uint64_t header;
  Slice names;
  std::array<Slice, 3> others;
  Slice records;
  Slice index;
  std::uint64_t buckets;
  std::uint64_t first_instruction;
};

std::optional<Tables> find_tables(const MemoryReader& read, const Module& module) {
  constexpr std::uint64_t kLargestData = std::uint64_t{32} << 20;
  constexpr std::uint64_t kLargestHeader = 256;
  constexpr std::uint32_t kMagicOf118 = 0xffff'fff0;
  const Elf64_Phdr* const fixed = module.segment(PT_GNU_RELRO);
  int tries = 1024;
  for (const Elf64_Phdr& segment : module.segments) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) == 0) continue;
    // The runtime writes to them. What is read-only by now is large, and has much that looks alike.
    const std::uint64_t skipped =
        fixed != nullptr && fixed->p_vaddr == segment.p_vaddr ? fixed->p_memsz : 0;
    if (skipped >= segment.p_filesz) continue;
    const std::uint64_t start = segment.p_vaddr + skipped;
    const std::string data =
        read(module.bias + start, std::min(segment.p_filesz - skipped, kLargestData)).value_or("");
    for (std::size_t at = -start % 8; at < data.size(); at += 8) {
      const auto header = value_in<std::uint64_t>(data, at);
      if (value_in<std::uint64_t>(data, at + 8) - header - 1 >= kLargestHeader) continue;
      const auto tables = value_in<Tables>(data, at);
      if (tables.names.size != tables.names.capacity || !module.holds(header) ||
          !module.holds(tables.first_instruction, PF_X) || tables.index.size == 0 ||
          tables.index.size != tables.index.capacity) {
        continue;
      }
      if ((inspect::read_value<std::uint32_t>(read, header).value_or(0) & ~1U) == kMagicOf118)
        return tables;
      if (--tries == 0) return std::nullopt;
    }
  }
  return std::nullopt;
}

struct Function {
  std::uint64_t address = 0;
  std::string code;
};

/// The runtime's come first, so the table's start is enough.
class RuntimeFunctions {
 public:
  RuntimeFunctions(const MemoryReader& read, const Tables& tables, std::string_view names)
      : read_(&read), text_(tables.first_instruction), names_(names) {
    constexpr std::uint64_t kMostFunctions = 8192;
    constexpr std::uint64_t kMostRecordBytes = std::uint64_t{1} << 20;
    index_ = read(tables.index.address, std::min(tables.index.size, kMostFunctions) * sizeof(Entry))
                 .value_or("");
    // The index comes before them, and in a large program is longer than what is read here.
    first_record_ = std::min<std::uint64_t>(value_in<Entry>(index_, 0).record, tables.records.size);
    records_ = read(tables.records.address + first_record_,
                    std::min(tables.records.size - first_record_, kMostRecordBytes))
                   .value_or("");
  }

  Function find(std::string_view name) const {
    constexpr std::uint32_t kLongest = 4096;
    const std::uint32_t first = value_in<Entry>(index_, 0).start;
    for (std::size_t at = 0; at + (2 * sizeof(Entry)) <= index_.size(); at += sizeof(Entry)) {
      const auto [entry, next] = value_in<std::array<Entry, 2>>(index_, at);
      const std::size_t named = value_in<std::uint32_t>(records_, entry.record - first_record_ + 4);
      if (named + name.size() >= names_.size() || names_.substr(named, name.size()) != name ||
          names_[named + name.size()] != '\0') {
        continue;
      }
      const std::uint64_t address = text_ + entry.start - first;
      return {address,
              (*read_)(address, std::min(next.start - entry.start, kLongest)).value_or("")};
    }
    return {};
  }

 private:
  struct Entry {
    std::uint32_t start;
    std::uint32_t record;
  };

  const MemoryReader* read_;
  std::uint64_t text_;
  std::string_view names_;
  std::string index_;
  std::uint64_t first_record_ = 0;
  std::string records_;
};

std::vector<std::uint64_t> variables_in(const Function& function, char opcode,
                                        const Module& module) {
  std::vector<std::uint64_t> variables;
  for (const auto [from, to] : inspect::references_in(function.code, function.address, opcode)) {
    if (module.holds(to, PF_W)) variables.push_back(to - module.bias);
  }
  return variables;
}

/// Every number in the code that could be the offset of a late field of an `m`.
std::vector<std::uint32_t> offsets_in(const Function& function) {
  std::vector<std::uint32_t> offsets;
  for (std::size_t at = 0; at < function.code.size(); ++at) {
    const auto number = value_in<std::uint32_t>(function.code, at);
    if (number >= 128 && number < 4096 && number % 8 == 0 &&
        std::ranges::count(offsets, number) == 0) {
      offsets.push_back(number);
    }
  }
  return offsets;
}

void note_name(std::string_view name, GoProgram& program) {
  const auto* const after = std::ranges::upper_bound(kKeepers, name, {}, &Keeper::function);
  if (after != kKeepers.begin() && name.starts_with((after - 1)->function)) {
    const std::string gap = fmt::format("clones share {}", (after - 1)->what);
    if (std::ranges::count(program.gaps, gap) == 0) program.gaps.push_back(gap);
  }
  if (const std::size_t call = name.find("._Cfunc_"); call != std::string_view::npos) {
    const std::string_view package = name.substr(0, call);
    program.has_foreign_code |= package != "net" && package != "os/user";
  }
}

}  // namespace
}  // namespace go

GoProgram read_go_program(const inspect::MemoryReader& read, const inspect::Module& module) {
  constexpr std::uint64_t kMostNameBytes = std::uint64_t{32} << 20;
  GoProgram program;
  const std::optional<go::Tables> tables = go::find_tables(read, module);
  if (!tables) return program;
  const std::string names =
      read(tables->names.address, std::min(tables->names.size, kMostNameBytes)).value_or("");
  for (std::size_t at = 0; at < names.size();) {
    const std::string_view name = &names[at];
    go::note_name(name, program);
    at += name.size() + 1;
  }

  const go::RuntimeFunctions functions(read, *tables, names);
  const go::Function add_thread = functions.find("runtime.mcommoninit");
  const go::Function seed_thread = functions.find("runtime.mrandinit");
  program.is_understood = !add_thread.code.empty();
  program.has_chacha = !seed_thread.code.empty();
  if (!program.has_chacha && names.find("math/rand.") != std::string::npos)
    program.gaps.emplace_back("math/rand is renewed only in programs of Go 1.22 or later");

  program.thread_lists = go::variables_in(add_thread, inspect::kLoadOpcode, module);
  program.link_offsets = go::offsets_in(add_thread);
  program.state_offsets = go::offsets_in(seed_thread);
  program.global_states =
      go::variables_in(functions.find("runtime.bootstrapRand"), inspect::kAddressOpcode, module);
  const std::vector<std::uint64_t> taken =
      go::variables_in(add_thread, inspect::kAddressOpcode, module);
  if (!taken.empty()) program.scheduler_lock = taken.front();
  return program;
}

}  // namespace unclone::finders
