// The sections of a program's or a library's ELF file. Any user may have written it.
#pragma once

#include <elf.h>

#include <vector>

#include "inspect/memory_reader.h"

namespace unclone::inspect {

class ProgramFile {
 public:
  /// `read` takes offsets in the file. What is no 64-bit ELF file has no sections.
  explicit ProgramFile(MemoryReader read);

  bool has(std::string_view section) const { return find(section).sh_type != SHT_NULL; }
  std::uint64_t address_of(std::string_view section) const { return find(section).sh_addr; }
  /// Its first bytes, or none.
  std::string content_of(std::string_view section, std::uint64_t most) const;

 private:
  Elf64_Shdr find(std::string_view section) const;

  MemoryReader read_;
  std::vector<Elf64_Shdr> sections_;
  std::string names_;
};

}  // namespace unclone::inspect
