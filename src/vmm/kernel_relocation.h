// Moves a kernel to a random virtual address, as a bzImage's decompressor does. A VMM that boots
// the ELF file skips that decompressor, and its guests would all have one layout.
//
// With CONFIG_RANDOMIZE_BASE, the kernel's build appends a table to the ELF file that it packs into
// the bzImage. The table lists every place that holds an absolute address.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"

namespace unclone::vmm {

/// False if no such table follows the ELF file. Fails if one does, and does not fit the file.
Result<bool> has_relocations(std::string_view elf);

/// `choice` is random, and picks the address. The result has no PVH entry, so it must be booted by
/// Linux's 64-bit protocol. It then randomizes its memory regions and its modules by itself.
Result<std::string> relocate_kernel(std::string elf, std::uint64_t choice);

}  // namespace unclone::vmm
