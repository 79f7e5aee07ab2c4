#include "finders/rust_program.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/text/text.h"
#include "inspect/program_file.h"
#include "inspect/thread_variables.h"

namespace unclone::finders {
namespace rust {
namespace {

using inspect::MemoryReader;
using inspect::Module;
using inspect::value_in;

/// Unlike string_view::find, memmem does not stop at each first letter.
std::size_t find_text(std::string_view bytes, std::string_view text, std::size_t from = 0) {
  const void* const found =
      ::memmem(bytes.data() + from, bytes.size() - from, text.data(), text.size());
  return found ? static_cast<const char*>(found) - bytes.data() : std::string_view::npos;
}

bool has_text(std::string_view bytes, std::string_view text) {
  return find_text(bytes, text) != std::string_view::npos;
}

/// Old compilers leave no comment, and distributions strip it.
bool is_rust(const inspect::ProgramFile& file) {
  if (has_text(file.content_of(".comment", 4096), "rustc")) return true;
  const std::string imports = file.content_of(".dynstr", 256 << 10);
  if (imports.size() > 256 && !has_text(imports, "_Unwind_GetIPInfo") &&
      !has_text(imports, "__cxa_thread_atexit_impl")) {
    return false;
  }
  const std::string constants = file.content_of(".rodata", 4 << 20);
  return has_text(constants, "/rustc") || has_text(constants, "RUST_BACKTRACE");
}

/// For the name of a crate's folder, such as "rand-0.9.2". Nothing if it is another crate's.
std::optional<int> version_in(std::string_view folder) {
  if (folder.ends_with("rand")) return 0;
  const std::size_t name = folder.rfind("rand-");
  if (name == std::string_view::npos) return std::nullopt;
  const std::vector<std::string_view> numbers = split(folder.substr(name + 5), '.');
  if (numbers.size() < 3) return 0;
  return numbers[0] == "0" ? parse_number<int>(numbers[1]).value_or(0) : 100;
}

/// Each panic has the path of its source, and so the folder of its crate. Before 0.9, rand does not
/// show whether a program seeds a generator of its own.
bool has_only_known_crates(std::string_view constants) {
  // Those of the standard library, of what it needs for backtraces, and above a registry's crates.
  constexpr auto kFolders = std::to_array<std::string_view>(
      {"/alloc", "/backtrace", "/core", "/panic_abort", "/panic_unwind", "/registry", "/std",
       "/std_detect", "/core_arch", "/core_simd", "/rustlib", "/unwind"});
  constexpr auto kCrates = std::to_array<std::string_view>(
      {"addr2line-0.", "adler2-2.", "chacha20-0.", "getrandom-0.3.", "getrandom-0.4.", "gimli-0.",
       "hashbrown-0.", "libc-0.", "memchr-2.", "miniz_oxide-0.", "object-0.", "ppv-lite86-0.",
       "rand-0.9.", "rand-0.10.", "rand_chacha-0.9.", "rand_core-0.9.", "rand_core-0.10.",
       "rustc-demangle-0.", "zerocopy-0."});
  bool has_paths = false;
  for (std::size_t at = find_text(constants, "/src/"); at != std::string_view::npos;
       at = find_text(constants, "/src/", at + 1)) {
    const std::string_view before = constants.substr(0, at);
    const std::string_view folder = before.substr(before.rfind('/') + 1);
    if (std::ranges::none_of(kFolders, [&](auto known) { return before.ends_with(known); }) &&
        std::ranges::none_of(kCrates, [&](auto known) { return folder.starts_with(known); })) {
      return false;
    }
    has_paths = true;
  }
  return has_paths;
}

/// rand's way to the system has that path once, along with /dev/random as a string of C's.
bool opens_urandom_itself(std::string_view constants, const RustProgram& program) {
  constexpr std::string_view kDevice = "/dev/urandom";
  const std::size_t first = find_text(constants, kDevice);
  if (first == std::string_view::npos) return false;
  return program.rands.empty() || !has_text(constants, {"/dev/random", sizeof "/dev/random"}) ||
         find_text(constants, kDevice, first + 1) != std::string_view::npos;
}

/// Gives `take` the module's segments of that kind, in pieces that overlap, with their addresses.
template <class Take>
void read_segments(const MemoryReader& read, const Module& module, std::uint32_t flag,
                   const Take& take) {
  constexpr std::uint64_t kPiece = 256 << 10;
  std::uint64_t pieces_left = 1024;
  for (const Elf64_Phdr& segment : module.segments) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & flag) == 0) continue;
    for (std::uint64_t at = 0; at < segment.p_filesz && pieces_left > 0; at += kPiece) {
      --pieces_left;
      const std::uint64_t address = module.bias + segment.p_vaddr + at;
      take(read(address, std::min(kPiece + 16, segment.p_filesz - at)).value_or(""), address);
    }
  }
}

/// A panic names its place by a record that starts with the path's address and size.
std::set<std::uint64_t> find_places(const MemoryReader& read, const Module& module,
                                    const RustProgram& program) {
  std::set<std::uint64_t> places;
  read_segments(read, module, PF_W, [&](std::string_view data, std::uint64_t address) {
    for (std::size_t at = -address % 8; at < data.size(); at += 8) {
      const auto [path, size] = value_in<std::array<std::uint64_t, 2>>(data, at);
      if (size - 1 < 4096 && places.size() < 256 &&
          std::ranges::count(program.rands, path + size - module.bias,
                             &RustProgram::Rand::path_end) > 0) {
        places.insert(address + at);
      }
    }
  });
  return places;
}

/// A program counts back from the thread pointer. A library counts up from its block, in the
/// instruction itself or in a pair of words that it hands to the loader.
void add_variables_in(const MemoryReader& read, const Module& module, std::uint64_t start,
                      std::uint64_t end, std::set<std::uint64_t>& variables) {
  const auto size = static_cast<std::int64_t>(inspect::ThreadVariables::size_in(module));
  const std::string code = read(start, end - start).value_or("");
  for (std::size_t at = 0; at + 5 <= code.size(); ++at) {
    const bool is_displacement = (code[at] & 0xc0) == 0x80 && (code[at] & 7) != 4;
    const std::int64_t number = value_in<std::int32_t>(code, at + 1);
    if (module.is_program && number < 0 && number >= -size && (is_displacement || code[at] == 0x25))
      variables.insert(size + number);
    if (number >= 0 && number < size && is_displacement && !module.is_program)
      variables.insert(number);
  }
  for (const auto [from, to] : inspect::references_in(code, start, inspect::kAddressOpcode)) {
    const auto pair = inspect::read_value<std::array<std::int64_t, 2>>(read, to);
    if (module.holds(to, PF_W) && pair && pair->front() > 0 && pair->front() < 4096 &&
        pair->back() < size) {
      variables.insert(pair->back());
    }
  }
}

/// The calls of the functions that have these instructions. A function starts at the nearest
/// address before its instruction that anything calls.
std::vector<std::uint64_t> find_calls(const MemoryReader& read, const Module& module,
                                      const std::set<std::uint64_t>& instructions) {
  constexpr std::uint64_t kLongestFunction = 2048;
  constexpr std::size_t kMostCalls = 16;
  std::map<std::uint64_t, std::vector<std::uint64_t>> calls_of;
  read_segments(read, module, PF_X, [&](std::string_view code, std::uint64_t address) {
    for (std::size_t at = code.find('\xe8'); at < code.size(); at = code.find('\xe8', at + 1)) {
      const std::uint64_t called =
          address + at + 5 + static_cast<std::uint64_t>(value_in<std::int32_t>(code, at + 1));
      const auto inside = instructions.lower_bound(called);
      if (inside == instructions.end() || *inside - called > kLongestFunction) continue;
      if (calls_of[called].size() < kMostCalls) calls_of[called].push_back(address + at);
    }
  });
  std::vector<std::uint64_t> calls;
  for (const std::uint64_t instruction : instructions) {
    const auto after = calls_of.upper_bound(instruction);
    if (after != calls_of.begin())
      std::ranges::copy(std::prev(after)->second, std::back_inserter(calls));
  }
  return calls;
}

}  // namespace
}  // namespace rust

std::optional<RustProgram> read_rust_program(const inspect::MemoryReader& file) {
  constexpr std::string_view kSource = "/src/rngs/thread.rs";
  constexpr std::size_t kMostRands = 16;
  const inspect::ProgramFile sections(file);
  if (!rust::is_rust(sections)) return std::nullopt;
  const std::string bytes = sections.content_of(".rodata", 64 << 20);
  const std::string_view constants = bytes;

  RustProgram program;
  for (std::size_t at = rust::find_text(constants, kSource);
       at != std::string_view::npos && program.rands.size() < kMostRands;
       at = rust::find_text(constants, kSource, at + 1)) {
    const std::string_view before =
        constants.substr(0, at).substr(at - std::min<std::size_t>(at, 48));
    if (const auto version = rust::version_in(before.substr(before.rfind('/') + 1)))
      program.rands.push_back({*version, sections.address_of(".rodata") + at + kSource.size()});
  }
  program.has_ahash = rust::has_text(constants, "/src/random_state.rs");
  // Since 0.9 the system's error is printed in full only by code that unwraps it, as ahash does.
  const auto is_old = [](const RustProgram::Rand& copy) { return copy.version < 9; };
  program.seeds_from_system = rust::has_text(constants, "from_entropy failed") ||
                              rust::has_text(constants, "from_os_rng failed") ||
                              (std::ranges::none_of(program.rands, is_old) && !program.has_ahash &&
                               rust::has_text(constants, "internal_code"));
  program.has_mimalloc = rust::has_text(constants, "mimalloc: ");
  // Only Rust's own `main` brings that message. Another language's may have any generator.
  program.has_only_known_crates = rust::has_text(constants, "has overflowed its stack") &&
                                  rust::has_only_known_crates(constants) &&
                                  !rust::opens_urandom_itself(constants, program);
  return program;
}

std::set<std::uint64_t> find_variables_of_rand(const inspect::MemoryReader& read,
                                               const inspect::Module& module,
                                               const RustProgram& program) {
  constexpr std::size_t kMostPanics = 64;
  constexpr std::uint64_t kBesidePanic = 640;
  constexpr std::uint64_t kBeforeCall = 32;
  const std::set<std::uint64_t> places = rust::find_places(read, module, program);
  std::set<std::uint64_t> panics;
  rust::read_segments(read, module, PF_X, [&](std::string_view code, std::uint64_t address) {
    for (const auto [from, to] : inspect::references_in(code, address, inspect::kAddressOpcode)) {
      if (places.contains(to) && panics.size() < kMostPanics) panics.insert(from);
    }
  });
  std::set<std::uint64_t> variables;
  for (const std::uint64_t panic : panics)
    rust::add_variables_in(read, module, panic - kBesidePanic, panic + kBesidePanic, variables);
  // After optimisation of the whole program, the function is given the variable by its callers.
  for (const std::uint64_t call : rust::find_calls(read, module, panics))
    rust::add_variables_in(read, module, call - kBeforeCall, call, variables);
  return variables;
}

}  // namespace unclone::finders
