#include "inspect/constants.h"

#include <algorithm>

namespace unclone::inspect {

bool any_constants(const FrozenProcess& process, const Module& module,
                   const std::function<bool(std::string_view)>& test) {
  constexpr std::uint64_t kStep = std::uint64_t{1} << 20;
  constexpr std::uint64_t kOverlap = 128;
  std::uint64_t budget = 128 * kStep;
  // Code is the larger part, and holds constants only if the linker kept the two together.
  for (const std::uint32_t flags : {PF_R, PF_R | PF_X}) {
    for (const Elf64_Phdr& segment : module.segments) {
      if (segment.p_type != PT_LOAD || segment.p_flags != flags) continue;
      for (std::uint64_t at = 0; at < segment.p_filesz && budget > 0;
           at += kStep, budget -= kStep) {
        const std::uint64_t size = std::min(kStep + kOverlap, segment.p_filesz - at);
        const auto bytes = process.read(module.bias + segment.p_vaddr + at, size);
        if (bytes && test(*bytes)) return true;
      }
    }
  }
  return false;
}

bool has_constant(const FrozenProcess& process, const Module& module, std::string_view text) {
  return any_constants(process, module, [&](std::string_view piece) {
    return piece.find(text) != std::string_view::npos;
  });
}

}  // namespace unclone::inspect
