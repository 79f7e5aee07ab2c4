// The page through which the audit learns how many draws its probe had begun at a capture.
//
// The audit finds it in the snapshot's memory by its tag. So the count owes nothing to the agent,
// and is exact whether or not the workload was frozen.
#pragma once

#include <array>
#include <cstdint>

namespace unclone::wire {

struct alignas(4096) DrawCounter {
  std::array<char, 32> tag{};
  std::uint64_t begun = 0;
};

}  // namespace unclone::wire
