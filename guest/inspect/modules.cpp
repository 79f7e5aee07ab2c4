#include "inspect/modules.h"

#include <algorithm>

namespace unclone::inspect {
namespace {

/// With the headers, it has the build's ID if there is one.
constexpr std::uint64_t kHeadSize = 1536;

std::size_t fingerprint_of(const Mapping& first, const std::string& head) {
  return std::hash<std::string>()(first.name + head);
}

std::optional<Module> module_at(const MemoryReader& read, const Mapping& mapping,
                                std::string_view program) {
  const std::string head = read(mapping.start, kHeadSize).value_or("");
  const auto file = value_in<Elf64_Ehdr>(head, 0);
  if (!head.starts_with(ELFMAG "\x02") || file.e_machine != EM_X86_64 ||
      file.e_phnum > kHeadSize / sizeof(Elf64_Phdr)) {
    return std::nullopt;
  }
  Module module{.first = mapping, .fingerprint = fingerprint_of(mapping, head)};
  for (std::size_t number = 0; number < file.e_phnum; ++number)
    module.segments.push_back(
        value_in<Elf64_Phdr>(head, file.e_phoff + (number * sizeof(Elf64_Phdr))));
  const Elf64_Phdr* const lowest = module.segment(PT_LOAD);
  if (lowest == nullptr) return std::nullopt;
  module.bias = mapping.start - (lowest->p_vaddr - lowest->p_offset);
  module.is_program = mapping.name == program || module.segment(PT_INTERP) != nullptr;
  return module;
}

}  // namespace

const Elf64_Phdr* Module::segment(std::uint32_t type) const {
  const auto found = std::ranges::find(segments, type, &Elf64_Phdr::p_type);
  return found == segments.end() ? nullptr : &*found;
}

bool Module::holds(std::uint64_t address, std::uint32_t flags) const {
  return std::ranges::any_of(segments, [&](const Elf64_Phdr& loaded) {
    return loaded.p_type == PT_LOAD && (loaded.p_flags & flags) == flags &&
           address - bias - loaded.p_vaddr < loaded.p_memsz;
  });
}

std::vector<Module> find_modules(std::span<const Mapping> map, const MemoryReader& read,
                                 std::string_view program) {
  std::vector<Module> modules;
  // A file that is only data has one mapping, and is not read. A module has some for its variables.
  for (auto first = map.begin(); first != map.end();) {
    const auto end = std::find_if(first, map.end(), [&](const Mapping& mapping) {
      return mapping.name != first->name && (first->is_anonymous || !mapping.is_anonymous);
    });
    const auto is_variables = [](const Mapping& part) { return part.is_own && !part.is_anonymous; };
    if (!first->is_anonymous && std::any_of(first + 1, end, is_variables)) {
      if (auto module = module_at(read, *first, program)) modules.push_back(*std::move(module));
    }
    first = end;
  }
  return modules;
}

bool is_loaded(const Module& module, const MemoryReader& read) {
  return module.fingerprint ==
         fingerprint_of(module.first, read(module.first.start, kHeadSize).value_or(""));
}

std::vector<Reference> references_in(std::string_view code, std::uint64_t start, char opcode) {
  // The opcode, a byte that says "relative", and the distance from the instruction's end.
  constexpr std::size_t kSize = 6;
  std::vector<Reference> references;
  for (std::size_t at = code.find(opcode);
       at != std::string_view::npos && at + kSize <= code.size(); at = code.find(opcode, at + 1)) {
    if ((code[at + 1] & 0xc7) != 0x05) continue;
    const auto distance = static_cast<std::uint64_t>(value_in<std::int32_t>(code, at + 2));
    references.push_back({start + at, start + at + kSize + distance});
  }
  return references;
}

}  // namespace unclone::inspect
