#include "vmm/firecracker/capture_filter.h"

#include "jail/rules.h"

namespace unclone::vmm::firecracker {

Result<std::string> make_capture_filter(std::uint64_t memory_size) {
  jail::Rules rules(SCMP_ACT_ALLOW);
  for (const std::uint64_t length : {std::uint64_t{0}, memory_size}) {
    rules.add(jail::kFakeSuccess, SCMP_SYS(ftruncate), {jail::bits_are(1, UINT64_MAX, length)});
  }
  return rules.compile();
}

}  // namespace unclone::vmm::firecracker
