#include "inspect/thread_variables.h"

#include <algorithm>
#include <map>

namespace unclone::inspect {
namespace {

/// The loader has written it wherever a relocation of the library asks for its own number.
std::optional<std::uint64_t> loaders_number(const MemoryReader& read, const Module& module) {
  constexpr std::uint64_t kLargestTable = std::uint64_t{4} << 20;
  const Elf64_Phdr* const dynamic = module.segment(PT_DYNAMIC);
  if (dynamic == nullptr) return std::nullopt;
  const std::string entries =
      read(module.bias + dynamic->p_vaddr, std::min<std::uint64_t>(dynamic->p_memsz, 16 << 10))
          .value_or("");
  std::map<std::int64_t, std::uint64_t> tags;
  for (std::size_t at = 0; at < entries.size(); at += sizeof(Elf64_Dyn))
    tags.insert({value_in<std::int64_t>(entries, at), value_in<std::uint64_t>(entries, at + 8)});
  // glibc has added the bias in place, and musl has not. The many plain relocations come first.
  const std::uint64_t table = tags[DT_RELA] + (module.holds(tags[DT_RELA]) ? 0 : module.bias);
  const std::uint64_t plain = tags[DT_RELACOUNT] * sizeof(Elf64_Rela);
  const std::string rest =
      read(table + plain, std::min(tags[DT_RELASZ] - plain, kLargestTable)).value_or("");
  for (std::size_t at = 0; at < rest.size(); at += sizeof(Elf64_Rela)) {
    const auto relocation = value_in<Elf64_Rela>(rest, at);
    if (relocation.r_info == R_X86_64_DTPMOD64)
      return read_value<std::uint64_t>(read, module.bias + relocation.r_offset);
  }
  return std::nullopt;
}

}  // namespace

std::uint64_t ThreadVariables::size_in(const Module& module) {
  constexpr std::uint64_t kLargest = 1 << 20;
  const Elf64_Phdr* const block = module.segment(PT_TLS);
  if (block == nullptr || block->p_memsz > kLargest || block->p_align > kLargest) return 0;
  const std::uint64_t alignment = std::max<std::uint64_t>(block->p_align, 1);
  return block->p_memsz + (-(block->p_vaddr + block->p_memsz) % alignment);
}

std::optional<ThreadVariables> ThreadVariables::of(const FrozenProcess& process,
                                                   const Module& module) {
  ThreadVariables variables;
  variables.read_ = process.read;
  variables.size_ = size_in(module);
  if (variables.size_ == 0) return std::nullopt;
  if (module.is_program) return variables;
  variables.number_ = loaders_number(process.read, module).value_or(0);
  variables.is_musl_ = process.find_library("ld-musl-") != nullptr;
  if (variables.number_ == 0) return std::nullopt;
  return variables;
}

std::string ThreadVariables::read(std::uint64_t thread_pointer) const {
  if (number_ == 0) return read_(thread_pointer - size_, size_).value_or("");
  // The thread's second word points to a table of blocks. glibc's has two words for each, and its
  // size before its start.
  const auto word = [&](std::uint64_t at) {
    return read_value<std::uint64_t>(read_, at).value_or(0);
  };
  const std::uint64_t table = word(thread_pointer + 8);
  if (number_ > word(is_musl_ ? table : table - 16)) return "";
  return read_(word(table + (number_ * (is_musl_ ? 8 : 16))), size_).value_or("");
}

}  // namespace unclone::inspect
