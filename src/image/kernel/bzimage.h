// The two forms of an x86-64 Linux kernel: the ELF file that its build links, and the bzImage that
// distributions ship, which holds that file compressed. See Linux's "x86 Boot Protocol".
#pragma once

#include <string>
#include <string_view>

#include "base/text/units.h"

namespace unclone::image {

/// For either form. With its debugging information a kernel has some 700 MiB.
inline constexpr std::size_t kLargestKernel = kGiB;

/// Whether it starts as an ELF file does, for whatever machine.
bool is_elf(std::string_view file);
/// Refuses all but an x86-64 executable.
Result<void> check_elf_kernel(std::string_view file);

struct Payload {
  std::string_view compressed;
  /// Of what it decompresses to.
  std::uint32_t size = 0;
};

Result<Payload> find_payload(std::string_view bzimage);

Result<std::string> extract_elf_kernel(std::string_view bzimage);

}  // namespace unclone::image
