#include "vmm/kernel_relocation.h"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <vector>

#include "base/text/units.h"

namespace unclone::vmm {
namespace {

/// The kernel is mapped with pages of this size, in a window of 1 GiB.
constexpr std::uint64_t kKernelStep = 2 * kMiB;
constexpr std::uint64_t kKernelWindow = kGiB;
/// The low half of the window's address, to which the kernel's build adds a physical address.
constexpr std::uint32_t kWindowStart = 0x8000'0000;
/// The lowest physical address at which Firecracker takes an entry point. No kernel lies so low.
constexpr std::uint64_t kEntryStubAt = kMiB;

template <class Value>
std::optional<Value> value_at(std::string_view file, std::uint64_t offset) {
  if (offset > file.size() || file.size() - offset < sizeof(Value)) return std::nullopt;
  Value value{};
  std::memcpy(&value, file.data() + offset, sizeof value);
  return value;
}

template <class Value>
std::string bytes_of_value(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

struct ElfLayout {
  Elf64_Ehdr header{};
  std::vector<Elf64_Phdr> loaded;
  /// Of all that the headers describe.
  std::uint64_t end = 0;
};

std::optional<ElfLayout> read_elf_layout(std::string_view file) {
  const auto header = value_at<Elf64_Ehdr>(file, 0);
  if (!header) return std::nullopt;
  ElfLayout elf{.header = *header};
  const auto take = [&](std::uint64_t offset, std::uint64_t length) {
    elf.end = std::max(elf.end, offset + length);
    return offset <= file.size() && length <= file.size() - offset;
  };
  if (!take(header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr)) ||
      !take(header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr))) {
    return std::nullopt;
  }
  for (std::size_t at = 0; at < header->e_phnum; ++at) {
    const auto segment = *value_at<Elf64_Phdr>(file, header->e_phoff + (at * sizeof(Elf64_Phdr)));
    if (!take(segment.p_offset, segment.p_filesz)) return std::nullopt;
    if (segment.p_type == PT_LOAD) elf.loaded.push_back(segment);
  }
  for (std::size_t at = 0; at < header->e_shnum; ++at) {
    const auto section = *value_at<Elf64_Shdr>(file, header->e_shoff + (at * sizeof(Elf64_Shdr)));
    if (section.sh_type != SHT_NOBITS && !take(section.sh_offset, section.sh_size))
      return std::nullopt;
  }
  return elf;
}

/// Each list follows a zero. None if the bytes are no table.
std::vector<std::vector<std::uint32_t>> read_relocation_lists(std::string_view table) {
  constexpr std::size_t kMostLists = 3;
  if (table.size() % sizeof(std::uint32_t) != 0 || value_at<std::uint32_t>(table, 0) != 0U)
    return {};
  std::vector<std::vector<std::uint32_t>> lists;
  for (std::size_t at = 0; at < table.size(); at += sizeof(std::uint32_t)) {
    const std::uint32_t entry = *value_at<std::uint32_t>(table, at);
    if (entry != 0) {
      lists.back().push_back(entry);
    } else if (lists.size() < kMostLists) {
      lists.emplace_back();
    } else {
      return {};
    }
  }
  if (lists.front().empty()) return {};
  return lists;
}

/// Where in the file the values lie whose addresses these are.
Result<std::vector<std::uint64_t>> file_offsets(const ElfLayout& elf,
                                                const std::vector<std::uint32_t>& addresses,
                                                std::size_t width) {
  std::vector<std::uint64_t> offsets;
  for (const std::uint32_t address : addresses) {
    const std::uint64_t physical = address - kWindowStart;
    const auto segment = std::ranges::find_if(elf.loaded, [&](const Elf64_Phdr& one) {
      return physical >= one.p_paddr && physical - one.p_paddr + width <= one.p_filesz;
    });
    if (segment == elf.loaded.end())
      return fail(Fault::invalid, "its relocation at {:#x} lies outside the kernel", address);
    offsets.push_back(segment->p_offset + physical - segment->p_paddr);
  }
  return offsets;
}

struct Relocations {
  ElfLayout elf;
  /// How many steps up the kernel may move.
  std::uint64_t most_steps = 0;
  /// Offsets in the file: of addresses in 64 bits, of addresses in 32 bits, and of distances from
  /// the code to per-CPU variables, which stay where they are.
  std::vector<std::uint64_t> wide;
  std::vector<std::uint64_t> narrow;
  std::vector<std::uint64_t> inverse;
};

Result<std::uint64_t> room_in_steps(const ElfLayout& elf) {
  // The kernel's first page tables go wrong if it ends with the window.
  constexpr std::uint64_t kLimit = kKernelWindow - kKernelStep;
  constexpr std::size_t kMostSegments = 64;
  if (elf.loaded.size() > kMostSegments) return fail(Fault::invalid, "it has too many segments");
  std::uint64_t end = 0;
  for (const Elf64_Phdr& segment : elf.loaded) {
    if (segment.p_paddr < kKernelStep || std::max(segment.p_paddr, segment.p_memsz) > kLimit)
      return fail(Fault::invalid, "it loads at {:#x}, where it cannot be moved", segment.p_paddr);
    end = std::max(end, segment.p_paddr + segment.p_memsz);
  }
  if (end + kKernelStep > kLimit) return fail(Fault::invalid, "it is too large to be moved");
  if (elf.header.e_entry < kKernelStep || elf.header.e_entry >= end)
    return fail(Fault::invalid, "its entry point lies outside the kernel");
  return (kLimit - end) / kKernelStep;
}

Result<std::optional<Relocations>> read_relocations(std::string_view file) {
  const std::optional<ElfLayout> elf = read_elf_layout(file);
  if (!elf) return std::nullopt;
  const auto lists = read_relocation_lists(file.substr(elf->end));
  if (lists.empty()) return std::nullopt;
  if (lists.size() == 1) return fail(Fault::invalid, "its relocations are cut short");
  Relocations found{.elf = *elf, .most_steps = TRY(room_in_steps(*elf))};
  found.wide = TRY(file_offsets(*elf, lists.front(), sizeof(std::uint64_t)));
  found.narrow = TRY(file_offsets(*elf, lists.back(), sizeof(std::uint32_t)));
  // Newer kernels lack this list, as their per-CPU variables move with them.
  if (lists.size() == 3) found.inverse = TRY(file_offsets(*elf, lists[1], sizeof(std::uint32_t)));
  return found;
}

template <class Word>
void add_at_each(std::string& file, const std::vector<std::uint64_t>& offsets, std::uint64_t sum) {
  for (const std::uint64_t offset : offsets) {
    const auto moved = static_cast<Word>(*value_at<Word>(file, offset) + sum);
    std::memcpy(&file[offset], &moved, sizeof moved);
  }
}

/// The kernel randomizes the rest only if its boot parameters have KASLR_FLAG, which no VMM sets.
/// The protocol passes their address in rsi.
std::string entry_stub(std::uint64_t kernel_entry) {
  using std::string_literals::operator""s;
  const std::string set_flag = "\x80\x8e\x11\x02\x00\x00\x02"s;  // or byte [rsi + 0x211], 2
  const std::string load = '\xb8' + bytes_of_value(static_cast<std::uint32_t>(kernel_entry));
  return set_flag + load + "\xff\xe0";  // mov eax, kernel_entry; jmp rax
}

/// The stub and new program headers take the table's place. The segment of notes is left out: PVH,
/// which a note offers, makes up the boot parameters inside the kernel.
void enter_through_stub(std::string& file, ElfLayout elf) {
  const std::string stub = entry_stub(elf.header.e_entry);
  elf.loaded.insert(elf.loaded.begin(), {.p_type = PT_LOAD,
                                         .p_flags = PF_R | PF_X,
                                         .p_offset = elf.end,
                                         .p_vaddr = kEntryStubAt,
                                         .p_paddr = kEntryStubAt,
                                         .p_filesz = stub.size(),
                                         .p_memsz = stub.size(),
                                         .p_align = 1});
  file.resize(elf.end);
  file += stub;
  elf.header.e_entry = kEntryStubAt;
  elf.header.e_phoff = file.size();
  elf.header.e_phnum = static_cast<Elf64_Half>(elf.loaded.size());
  for (const Elf64_Phdr& segment : elf.loaded) file += bytes_of_value(segment);
  file.replace(0, sizeof elf.header, bytes_of_value(elf.header));
}

}  // namespace

Result<bool> has_relocations(std::string_view elf) {
  return TRY(read_relocations(elf)).has_value();
}

Result<std::string> relocate_kernel(std::string elf, std::uint64_t choice) {
  const std::optional<Relocations> found = TRY(read_relocations(elf));
  if (!found) return fail(Fault::invalid, "it has no relocations");
  const std::uint64_t distance = (1 + (choice % found->most_steps)) * kKernelStep;
  add_at_each<std::uint64_t>(elf, found->wide, distance);
  add_at_each<std::uint32_t>(elf, found->narrow, distance);
  add_at_each<std::uint32_t>(elf, found->inverse, -distance);
  enter_through_stub(elf, found->elf);
  return elf;
}

}  // namespace unclone::vmm
