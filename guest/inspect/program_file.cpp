#include "inspect/program_file.h"

#include <algorithm>
#include <cstring>

namespace unclone::inspect {

ProgramFile::ProgramFile(MemoryReader read) : read_(std::move(read)) {
  constexpr std::size_t kMostSections = 256;
  constexpr std::uint64_t kMostNameBytes = 64 << 10;
  const auto file = read_value<Elf64_Ehdr>(read_, 0);
  if (!file || std::memcmp(std::data(file->e_ident), ELFMAG "\x02", SELFMAG + 1) != 0 ||
      file->e_shnum > kMostSections || file->e_shstrndx >= file->e_shnum) {
    return;
  }
  const auto table = read_(file->e_shoff, file->e_shnum * sizeof(Elf64_Shdr));
  if (!table) return;
  sections_.resize(file->e_shnum);
  std::memcpy(sections_.data(), table->data(), table->size());
  const Elf64_Shdr& names = sections_[file->e_shstrndx];
  names_ = read_(names.sh_offset, std::min(names.sh_size, kMostNameBytes)).value_or("");
}

std::string ProgramFile::content_of(std::string_view section, std::uint64_t most) const {
  const Elf64_Shdr header = find(section);
  return read_(header.sh_offset, std::min(header.sh_size, most)).value_or("");
}

Elf64_Shdr ProgramFile::find(std::string_view section) const {
  const auto found = std::ranges::find_if(sections_, [&](const Elf64_Shdr& header) {
    return header.sh_name < names_.size() && &names_[header.sh_name] == section;
  });
  return found == sections_.end() ? Elf64_Shdr{} : *found;
}

}  // namespace unclone::inspect
