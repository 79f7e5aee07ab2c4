// The headers and the relocations of a kernel that an operator names.
#include <elf.h>

#include <array>

#include "vmm/kernel_relocation.h"

namespace {

void relocate(const std::string& file) {
  const bool has_table = unclone::vmm::has_relocations(file).value_or(false);
  if (unclone::vmm::relocate_kernel(file, file.size()).has_value() != has_table) std::abort();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  relocate({data, size});

  // A short input becomes the changes to a kernel that is sound, as pairs of a place and a byte.
  constexpr std::uint32_t kLoadedAt = 0x100'0000;
  constexpr std::uint32_t kLinkedAt = 0x8100'0000;
  struct {
    Elf64_Ehdr header{
        .e_entry = kLoadedAt, .e_phoff = 64, .e_shoff = 120, .e_phnum = 1, .e_shnum = 1};
    Elf64_Phdr segment{.p_type = PT_LOAD, .p_paddr = kLoadedAt, .p_filesz = 184, .p_memsz = 184};
    Elf64_Shdr section{};
    std::array<std::uint32_t, 6> table = {0, kLinkedAt + 176, 0, kLinkedAt, 0, kLinkedAt + 180};
  } const sound;
  std::string file(reinterpret_cast<const char*>(&sound), sizeof sound);
  for (std::size_t at = 0; at + 1 < size; at += 2)
    file[static_cast<std::uint8_t>(data[at]) % file.size()] = data[at + 1];
  relocate(file);
  return 0;
}
