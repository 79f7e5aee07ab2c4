// What a program's ELF file says about the generators that it may hold. Any user may have written
// it.
#pragma once

#include "inspect/frozen_process.h"

namespace unclone::inspect {

struct ProgramFile {
  bool is_go = false;
  bool is_rust = false;
};

/// Nothing if `read`, which takes offsets in the file, shows no 64-bit ELF file with sections.
std::optional<ProgramFile> read_program_file(const MemoryReader& read);

}  // namespace unclone::inspect
