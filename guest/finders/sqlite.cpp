// SQLite where its hook (runtimes/preload/sqlite.cpp) cannot reach: in a program without the hooks,
// and before 3.40. Its generator is a static variable, whose first bytes say that it is seeded.
// A restore clears those, as sqlite3_randomness(0, NULL) does, and SQLite seeds itself again.
#include <bitset>
#include <cctype>

#include "finders/finders.h"
#include "inspect/chacha.h"
#include "inspect/constants.h"
#include "inspect/draws.h"
#include "inspect/remembered.h"

namespace unclone::finders {
namespace sqlite {
namespace {

using inspect::ChaChaBlock;
using inspect::Module;
using inspect::value_in;

constexpr std::uint64_t kMostVariableBytes = std::uint64_t{2} << 20;
constexpr std::size_t kMostModules = 8;
constexpr std::size_t kMostCandidates = 16;

struct Candidate {
  inspect::Range mark;
  bool is_proven = false;
};

/// Since 3.40: the input, the block that was made from it, and how much of that is left.
void find_chacha(std::string_view bytes, std::uint64_t address, std::vector<Candidate>& found) {
  constexpr std::string_view kLaterConstants = "nd 32-byte k";
  for (std::size_t at = bytes.find(kLaterConstants, 4);
       at != std::string_view::npos && found.size() < kMostCandidates;
       at = bytes.find(kLaterConstants, at + 1)) {
    const std::size_t start = at - 4;
    const auto input = value_in<ChaChaBlock>(bytes, start);
    const auto output = value_in<ChaChaBlock>(bytes, start + sizeof input);
    // An earlier restore has cleared it.
    const bool is_clear = input[0] == 0;
    const bool is_proven = value_in<std::uint8_t>(bytes, start + (2 * sizeof input)) <= 64 &&
                           inspect::chacha_block(input, 20) == output;
    found.push_back({{address + start, sizeof input[0]}, is_clear || is_proven});
  }
}

constexpr std::size_t kValues = 256;

/// How many of the values at the start of `bytes` have come before, up to 2.
int repeats_in(std::string_view bytes) {
  std::bitset<kValues> seen;
  int repeats = 0;
  for (std::size_t at = 0; at < kValues && repeats < 2; ++at) {
    const auto value = static_cast<std::uint8_t>(bytes[at]);
    repeats += seen[value] ? 1 : 0;
    seen[value] = true;
  }
  return repeats;
}

/// Before: the mark, two positions and a permutation. A table of the program's would be aligned.
void find_rc4(std::string_view bytes, std::uint64_t address, bool has_drawn,
              std::vector<Candidate>& found) {
  constexpr std::size_t kHead = 3;
  constexpr std::size_t kAlignment = 16;
  for (std::size_t at = -address % kAlignment;
       at + kHead + kValues <= bytes.size() && found.size() < kMostCandidates; at += kAlignment) {
    if (bytes[at] != 0 && bytes[at] != 1) continue;
    const int repeats = repeats_in(bytes.substr(at + kHead));
    // A table that repeats itself, such as a Galois field's powers, fits as well from its start.
    if (repeats == 2 || repeats_in(bytes.substr(at)) <= repeats) continue;
    // One value is there twice while a draw swaps two.
    found.push_back({{address + at, 1}, repeats == 0 || has_drawn});
  }
}

/// Whether the text has the date, time and checksum of a source from before 3.40.
bool names_old_source(std::string_view text) {
  constexpr std::string_view kForm = "0000-00-00 00:00:00 0000000000000000000000000000000000000000";
  const auto fits = [](char wanted, char found) {
    return wanted == '0' ? std::isxdigit(static_cast<unsigned char>(found)) != 0 : wanted == found;
  };
  for (std::size_t at = text.find("20"); at != std::string_view::npos;
       at = text.find("20", at + 1)) {
    const std::string_view source = text.substr(at, kForm.size());
    if (std::ranges::equal(kForm, source, fits) && source < "2022-11-16") return true;
  }
  return false;
}

bool has_old_sqlite(const FrozenProcess& process, const Module& module) {
  return inspect::remembered(
      process, module, [&] { return inspect::any_constants(process, module, names_old_source); });
}

std::vector<Candidate> find_candidates(const FrozenProcess& process, const Module& module,
                                       bool has_hooks) {
  std::vector<Candidate> found;
  std::vector<Candidate> old;
  std::uint64_t budget = kMostVariableBytes;
  for (const Elf64_Phdr& segment : module.segments) {
    if (segment.p_type != PT_LOAD || segment.p_memsz <= segment.p_filesz) continue;
    // It starts as zeros, so it is in the part that is not in the file.
    const std::uint64_t address = module.bias + segment.p_vaddr + segment.p_filesz;
    const std::uint64_t size = std::min(segment.p_memsz - segment.p_filesz, budget);
    budget -= size;
    if (!is_own_memory(process.map, address, size)) continue;
    const std::string bytes = process.read(address, size).value_or("");
    if (!has_hooks) find_chacha(bytes, address, found);
    find_rc4(bytes, address, has_hooks, old);
  }
  if (!old.empty() && has_old_sqlite(process, module)) return old;
  return found;
}

bool has_sqlite(const FrozenProcess& process, const Module& module) {
  return inspect::remembered(
      process, module, [&] { return inspect::has_constant(process, module, "SQLite format 3"); });
}

/// An old version opens /dev/urandom, and reads 256 bytes.
bool is_opening(const inspect::Draw& draw, const Module& module) {
  return draw.module == module.first.name && draw.size == 0;
}

bool is_old_seed(const inspect::Draw& draw, const Module& module) {
  return draw.module == module.first.name && draw.size == 64;
}

void look_in(const FrozenProcess& process, const Module& module, Generators& generators) {
  std::vector<Candidate> found = find_candidates(process, module, generators.has_hooks);
  if (found.empty() || !has_sqlite(process, module)) return;
  std::erase_if(found, [](const Candidate& candidate) { return !candidate.is_proven; });
  if (found.size() != 1) {
    if (found.empty()) generators.busy.emplace_back();
    return generators.note_cryptographic_gap("SQLite's generator cannot be told from other data");
  }
  generators.ranges.push_back(found[0].mark);
  // The module's other draws are not SQLite's.
  const auto seed = std::ranges::find_if(
      generators.draws, [&](const inspect::Draw& draw) { return is_old_seed(draw, module); });
  if (seed != generators.draws.end()) seed->count = 0;
}

}  // namespace
}  // namespace sqlite

void find_sqlite(const FrozenProcess& process, Generators& generators) {
  std::size_t looks = 0;
  for (const inspect::Module& module : process.modules) {
    const auto has_drawn = [&](auto is_of_kind) {
      return std::ranges::any_of(generators.all_draws,
                                 [&](const auto& draw) { return is_of_kind(draw, module); });
    };
    const bool is_likely =
        generators.has_hooks
            ? has_drawn(sqlite::is_opening) && has_drawn(sqlite::is_old_seed)
            : module.is_program ||
                  inspect::file_name_of(module.first.name).find("sqlite") != std::string::npos;
    if (is_likely && ++looks <= sqlite::kMostModules) sqlite::look_in(process, module, generators);
  }
  const auto unknown = std::ranges::find_if(generators.draws, [&](const inspect::Draw& draw) {
    return inspect::file_name_of(draw.module).starts_with("libsqlite3") &&
           inspect::may_be_held(draw, generators.draws);
  });
  if (unknown == generators.draws.end()) return;
  // Or the hook is just about to see to it.
  generators.busy.emplace_back();
  generators.note_cryptographic_gap("this version of SQLite is not recognised");
  generators.account_for(std::string(unknown->module));
}

}  // namespace unclone::finders
