#include "inspect/program_file.h"

#include <elf.h>

#include <algorithm>
#include <cstring>

namespace unclone::inspect {
namespace {

constexpr std::uint64_t kLargestSection = std::uint64_t{4} << 20;
constexpr std::size_t kMostSections = 256;

}  // namespace

std::optional<ProgramFile> read_program_file(const MemoryReader& read) {
  const auto file = read_value<Elf64_Ehdr>(read, 0);
  if (!file || std::memcmp(std::data(file->e_ident), ELFMAG "\x02", SELFMAG + 1) != 0 ||
      file->e_shnum > kMostSections || file->e_shstrndx >= file->e_shnum) {
    return std::nullopt;
  }
  const auto section = [&](std::size_t number) {
    return read_value<Elf64_Shdr>(read, file->e_shoff + (number * sizeof(Elf64_Shdr)))
        .value_or(Elf64_Shdr{});
  };
  const auto content = [&](const Elf64_Shdr& header) {
    return read(header.sh_offset, std::min(header.sh_size, kLargestSection)).value_or("");
  };
  const std::string names = content(section(file->e_shstrndx));
  const auto content_of = [&](std::string_view name) {
    for (std::size_t number = 0; number < file->e_shnum; ++number) {
      const Elf64_Shdr header = section(number);
      if (header.sh_name < names.size() && &names[header.sh_name] == name) return content(header);
    }
    return std::string();
  };
  return ProgramFile{
      .is_go = names.find(".go.buildinfo") != std::string::npos,
      // Distributions strip the compiler's comment.
      .is_rust = content_of(".comment").find("rustc") != std::string::npos ||
                 content_of(".rodata").find("RUST_BACKTRACE") != std::string::npos,
  };
}

}  // namespace unclone::inspect
