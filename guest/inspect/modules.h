// The program and the libraries that a process has loaded, as their ELF headers in its memory
// describe them.
#pragma once

#include <elf.h>

#include "base/process/memory_map.h"
#include "inspect/memory_reader.h"

namespace unclone::inspect {

struct Module {
  /// The first one of that type.
  const Elf64_Phdr* segment(std::uint32_t type) const;
  /// Whether the address is in a loaded segment that has all these flags, such as PF_W.
  bool holds(std::uint64_t address, std::uint32_t flags = 0) const;

  /// Where its header lies.
  Mapping first;
  /// Rather than a library.
  bool is_program = false;
  /// What the loader has added to the addresses in the file.
  std::uint64_t bias = 0;
  std::vector<Elf64_Phdr> segments;
  /// Tells its file from others, by its path and its headers.
  std::size_t fingerprint = 0;
};

std::vector<Module> find_modules(std::span<const Mapping> map, const MemoryReader& read,
                                 std::string_view program);

/// Whether its header is still where it was.
bool is_loaded(const Module& module, const MemoryReader& read);

struct Reference {
  /// Where the instruction's opcode is, and the address that it names.
  std::uint64_t from = 0;
  std::uint64_t to = 0;
};

inline constexpr char kLoadOpcode = '\x8b';
inline constexpr char kAddressOpcode = '\x8d';

/// Whatever reads as an instruction with that opcode and an operand relative to itself, in `code`
/// that lies at `start`. Some are other bytes that only look like one.
std::vector<Reference> references_in(std::string_view code, std::uint64_t start, char opcode);

}  // namespace unclone::inspect
