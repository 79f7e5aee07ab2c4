#include "inspect/guards.h"

#include "inspect/threads.h"

namespace unclone::inspect {
namespace {

bool stands_in_draw(pid_t thread, const notes::Guard& guard) {
  const std::uint64_t instruction = standstill_of(thread).value_or(Standstill{}).instruction;
  return instruction >= guard.draw_start && instruction < guard.draw_end;
}

}  // namespace

bool has_systems_seed(const MemoryReader& read, const notes::Guard& guard) {
  if (guard.flag == 0) return true;
  std::uint64_t address = guard.flag;
  if (guard.pointed_offset != 0)
    address = read_value<std::uint64_t>(read, address).value_or(0) + guard.pointed_offset;
  const auto bits = read_value<std::uint32_t>(read, address);
  return bits && std::ranges::count(guard.values, *bits & guard.mask) > 0;
}

void find_threads_in_mid_draw(const FrozenProcess& process, std::span<const notes::Guard> guards,
                              Generators& generators) {
  // A process has one piece of such code for each runtime in it.
  constexpr std::size_t kMostPieces = 4;
  std::set<std::uint64_t> seen;
  for (const notes::Guard& guard : guards) {
    if (seen.size() == kMostPieces || !seen.insert(guard.draw_start).second) continue;
    for (const pid_t thread : threads_of(process.pid)) {
      if (!stands_in_draw(thread, guard)) continue;
      generators.busy.push_back(
          {.thread = thread, .is_over = [=] { return !stands_in_draw(thread, guard); }});
      generators.note_gap("a thread of it stands in the middle of a draw");
    }
  }
}

}  // namespace unclone::inspect
