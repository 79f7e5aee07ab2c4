#include "vmm/firecracker/memory_slots.h"

#include <linux/kvm.h>
#include <sys/ioctl.h>
#include <sys/uio.h>

#include <array>

#include "base/io/wait.h"
#include "base/text/units.h"

namespace unclone::vmm::firecracker {
namespace {

Result<Extent> read_slot(pid_t pid, std::uint64_t address) {
  kvm_userspace_memory_region slot{};
  const iovec ours{&slot, sizeof slot};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): an address in another process
  const iovec theirs{reinterpret_cast<void*>(address), sizeof slot};
  if (::process_vm_readv(pid, &ours, 1, &theirs, 1, 0) != sizeof slot) {
    return fail_errno("read Firecracker's memory");
  }
  return Extent{slot.userspace_addr, slot.memory_size};
}

/// False if the reply comes first, or the process ends.
Result<bool> wait_at(const jail::Gate& gate, const Exchange& exchange) {
  std::array<pollfd, 2> fds = {
      {{gate.arrivals().get(), POLLIN, 0}, {exchange.connection().get(), POLLIN, 0}}};
  TRY(wait_for_any(fds, kPatience, "Firecracker to map the guest's memory"));
  return (fds[0].revents & POLLIN) != 0;
}

}  // namespace

Result<jail::Gate> make_slot_gate() {
  return jail::Gate::at_ioctl(KVM_SET_USER_MEMORY_REGION);
}

Result<std::vector<Extent>> watch_slots(const jail::Gate& gate, const Exchange& exchange, pid_t pid,
                                        std::uint64_t size, const WhileHeld& while_held) {
  // Below the devices, above them, and above a second hole at 256 GiB.
  constexpr std::size_t kMostRegions = 3;
  std::vector<Extent> regions;
  std::uint64_t missing = size;
  while (TRY(wait_at(gate, exchange))) {
    const jail::Gate::Call call = TRY(gate.next());
    const Extent region = TRY(read_slot(pid, call.argument));
    if (regions.size() == kMostRegions || region.length > missing ||
        (region.offset | region.length) % kPageSize != 0) {
      return fail(Fault::damaged, "Firecracker maps other memory than the guest's {}",
                  format_size(size));
    }
    regions.push_back(region);
    missing -= region.length;
    if (missing == 0) TRY(while_held(GuestMemory(pid, regions)));
    TRY(gate.let_pass(call));
  }
  TRY(exchange.finish());
  if (missing == 0) return regions;
  return fail(Fault::damaged, "Firecracker mapped {} of the guest's {}",
              format_size(size - missing), format_size(size));
}

}  // namespace unclone::vmm::firecracker
